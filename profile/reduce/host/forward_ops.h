/* Links a backward function to the forward op that made it, by thread and sequence number. Add each
 * forward op as it begins. Each thread has a ring of slots, so the oldest ops are forgotten. */
#pragma once

#include "profile/model/profile.h"

struct forward_op {
    uint32_t sequence_plus_one;
    int32_t node;
    int32_t source, module; /* string ids */
};

struct forward_ops {
    struct forward_thread {
        uint32_t id;
        int64_t framework_id; /* 0 if not known yet */
        int64_t last_time;
        struct forward_op *slots;
    } * threads;
};

/* Several ops can start with one number. The last is the one that made the backward function. */
void forward_ops_add(struct forward_ops *ops, const struct tape_record *begin,
                     struct forward_op op);

/* Returns NULL if the forward op was not seen, and otherwise sets `*id` to its thread. */
const struct forward_op *forward_ops_find(struct forward_ops *ops,
                                          const struct tape_span_begin *backward, uint32_t *id);

void forward_ops_free(struct forward_ops *ops);
