/* These are the three checkers of tfprof's advisor that work: how much each GPU is used, which ops
 * have a faster form, and what is most expensive. They go by the model if there is one, and else by
 * the profile. The results own their texts. */
#ifndef TFPROF_CHECKERS_H
#define TFPROF_CHECKERS_H

#include "tfprof/views/view.h"

/* Below this share of the time, a GPU's use is low. */
#define LOW_UTILIZATION 0.5

struct utilization {
    char *device;
    double share;      /* of a model, tfprof's sum of durations; otherwise busy_share */
    double busy_share; /* of the steps' time, with overlap counted once; negative if unknown */
};

/* An expense is a type of op, a scope, or a branch of the code. */
struct expense {
    enum view_kind view;
    char *name;
    int depth;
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

#endif
