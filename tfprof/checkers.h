/* These are three checkers of tfprof's advisor: how much each GPU is used, which ops have a faster
 * form, and what is most expensive. checks_run() does all three, on the model if there is one and
 * else on the profile. The results own their texts. */
#pragma once

#include "tfprof/views/view.h"

/* Below this share of the time, a GPU's use is low. */
#define LOW_UTILIZATION 0.5

struct utilization {
    char *device;
    double share;      /* of a model, tfprof's sum of durations; otherwise busy_share */
    double busy_share; /* of the steps' time, with overlap counted once; negative if unknown */
};

/* An expense is one of the most expensive rows of the op, scope or code view. */
struct expense {
    enum view_kind view;
    char *name;
    int depth; /* in the code view, how many listed callers are above it */
    int64_t cpu_micros, accelerator_micros, micros; /* with all that is under it */
};

struct checks {
    bool is_of_model;
    struct utilization *utilization;
    struct expense *expenses;               /* view by view, most expensive first */
    int64_t micros;                         /* of all nodes */
    char *unfused_batch_norm, *nhwc_on_gpu; /* the first such node, or NULL */
};

struct checks checks_run(const struct profile *profile, struct model *model);
void checks_free(struct checks *checks);
