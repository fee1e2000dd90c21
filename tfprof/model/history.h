/* A device's allocated bytes over one step, from its allocation records. */
#ifndef TFPROF_MODEL_HISTORY_H
#define TFPROF_MODEL_HISTORY_H

#include "tfprof/model/model.h"

struct history_event {
    int64_t time;
    int64_t bytes;     /* negative for a free; 0 for a total that the allocator gave */
    int64_t in_use;    /* afterwards */
    int64_t block;     /* from 1, and the same for its free */
    int32_t node;      /* NONE if unknown */
    int32_t run;       /* NONE for what was there when the step began, which comes first */
    bool is_temporary; /* it is freed within its run */
};

struct history {
    int64_t device;
    struct history_event *events;
    int64_t peak, block_count;
};

/* One for each device with records or totals. Free with histories_free(). */
struct history *histories_of(const struct model *model, const struct model_step *step);
void histories_free(struct history *histories);

#endif
