/* The things that happen on a device, as the ledger and CUPTI are told of them. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

enum work_kind {
    WORK_KERNEL,
    WORK_MEMCPY,
    WORK_MEMSET
};

enum {
    REGISTERS_PER_THREAD = 32
};

/* One side of a copy, or the target of a memset. */
struct place {
    char *address;
    size_t pitch;
    CUpti_ActivityMemoryKind kind;
    int device;
    uint32_t context_id;
};

struct work {
    enum work_kind kind;
    int64_t duration_ns;
    const struct meeting *meeting; /* Only while its launch is under way. */

    CUfunction function; /* Kernels only. */
    const char *name;    /* The function's. It is never freed. */
    unsigned grid[3], block[3], shared_bytes;

    struct place source, target;
    size_t bytes, rows; /* `bytes` counts all the rows. */
    bool async;
    uint32_t value, value_bytes; /* Memsets only. */

    uint32_t graph_id; /* 0 outside a graph launch. */
    uint64_t node_id;

    /* Set when it is queued. Times are the model's. */
    int device;
    uint32_t context_id, stream_id;
    uint32_t correlation, runtime_correlation;
    int64_t launch_ns, start_ns, end_ns;
    int64_t stream_free_ns; /* When the work ahead of it ended. */
};

struct pool_state {
    uint64_t address, reserved_bytes, used_bytes, release_threshold;
};

struct memory_change {
    bool is_release;
    bool is_virtual; /* From cuMemCreate. `address` is then the handle. */
    CUpti_ActivityMemoryKind kind;
    int device;
    uint64_t address, bytes;
    const struct pool_state *pool; /* After the change. NULL unless it is stream-ordered. */
    uint32_t stream_id;
};

CUpti_ActivityMemcpyKind work_copy_kind(const struct work *work);

/* Tell the ledger and CUPTI. No lock of the model may be held: CUPTI calls its client. */
void work_report(const struct work *work);
void memory_change_report(const struct memory_change *change);
