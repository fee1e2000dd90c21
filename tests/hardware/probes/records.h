/* The activity records that have reached the client. */
#pragma once

#include "tests/hardware/probes/client.h"

/* Fields that a kind lacks are 0. */
struct record {
    uint64_t start_ns, end_ns;
    uint64_t graph_node;
    int64_t buffer;       /* the number of its loan */
    int64_t arrived_ns;   /* on CLOCK_REALTIME, like the other times */
    int64_t device_bytes; /* of a memory record: negative for a release, 0 for host memory */
    CUpti_ActivityKind kind;
    uint32_t correlation, device;
    bool is_visible;
    CUuuid uuid;
};

struct record_totals {
    int64_t all, kernels, kernel_ns;
    int64_t unreadable_buffers;
    int64_t untimed_kernels;
    int64_t kernels_before_untimed;
};

void records_add_buffer(uint8_t *buffer, size_t valid_bytes, int64_t number);
struct record_totals records_totals(void);

/* The record that arrived at that place, or NULL. Only the first 65,536 are kept. */
const struct record *records_at(int64_t index);

/* The last record of that kind and correlation id, or NULL. Ids start again with a subscription. */
const struct record *records_find(CUpti_ActivityKind kind, uint32_t correlation);

/* Whether the record is there, and lasts as long as a gpu_spin() of `ns` can. */
bool record_lasts(const struct record *record, int64_t ns);
