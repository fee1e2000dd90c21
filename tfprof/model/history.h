/* A history is a device's allocated bytes over one step of a model, in order of time. It is made
 * from allocation records, which have no addresses, and from the totals that the allocator gave.
 * Every free follows the allocation of its block. */
#pragma once

#include "tfprof/model/model.h"

struct history_event {
    int64_t time;
    int64_t bytes;     /* negative for a free; 0 for a total that the allocator gave */
    int64_t in_use;    /* afterwards */
    int64_t block;     /* from 1, and the same for its free */
    int32_t node;      /* NONE if unknown */
    int32_t exec;      /* NONE for what was there when the step began, which comes first */
    bool is_temporary; /* it is freed within its exec */
};

struct history {
    int64_t device;
    struct history_event *events;
    int64_t peak, block_count;
};

/* Returns an array with one for each device that has records or totals, by device. */
struct history *histories_of(const struct model *model, const struct model_step *step);
void histories_free(struct history *histories);
