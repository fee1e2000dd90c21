/* The NCCL stand-in: all the ranks are on one machine. */
#pragma once

#include "tests/simgpu/libraries/exchange.h"
#include "tests/simgpu/libraries/library.h"

enum {
    NCCL_CUDA_ERROR = 1,
    NCCL_SYSTEM_ERROR,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_INVALID_USAGE,
    NCCL_IN_PROGRESS = 7
};

struct communicator {
    uint64_t id; /* The same on every rank. */
    struct exchange exchange;
    int device;
    bool in_one_process; /* Its ranks then neither meet nor move data. */
    uint64_t splits;
    bool is_non_blocking;
    _Atomic int async_error;
};

/* A send or a receive. */
struct transfer {
    bool sends;
    int peer;
    char *data;
    size_t bytes;
};

/* nccl_transfers.c: does them side by side, and blocks until all are done. Returns when the last
 * peer that had to be waited for started, or `start_ns` if that is later. */
int64_t transfers_perform(const struct exchange *exchange, const struct transfer *transfers,
                          size_t count, int64_t start_ns);

/* The values are NCCL's own numbers for the schemas of their payloads. */
enum nccl_range {
    RANGE_DESTROY = 2,
    RANGE_ALL_GATHER = 4,
    RANGE_ALL_REDUCE,
    RANGE_BROADCAST,
    RANGE_REDUCE_SCATTER,
    RANGE_REDUCE,
    RANGE_SEND,
    RANGE_RECEIVE,
    RANGE_INIT,
    RANGE_GROUP_START,
    RANGE_GROUP_END,
};

/* nccl_ranges.c: NVTX ranges in the domain NCCL. `payload` may be NULL. */
struct collective_payload {
    uint64_t communicator;
    size_t bytes;
    int root_or_operation, operation; /* Only a Reduce has both. A peer goes in the first. */
};
void range_open(enum nccl_range range, const struct collective_payload *payload);
void range_close(void);
void range_close_with_communicator(enum nccl_range range, const struct communicator *communicator);
