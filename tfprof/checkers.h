/* The three checkers of tfprof's advisor that work. */
#ifndef TFPROF_CHECKERS_H
#define TFPROF_CHECKERS_H

#include "tfprof/views/view.h"

/* Below this share of the time, a GPU's use is low. */
#define LOW_UTILIZATION 0.5

struct utilization {
    char *device;
    double share;      /* for tfprof's files its own figure, a sum of durations; else as below */
    double busy_share; /* of the steps' time, with overlap counted once; negative if unknown */
};

/* A type of op, a scope, or a branch of the code. */
struct expense {
    enum view_kind view;
    char *name;
    int depth;
    int64_t cpu_micros, accelerator_micros, micros; /* with all that is under it */
};

struct checks {
    struct utilization *utilization;
    struct expense *expenses;               /* view by view, most expensive first */
    int64_t micros;                         /* of all nodes */
    char *unfused_batch_norm, *nhwc_on_gpu; /* the first such node, or NULL */
};

/* `model` is NULL unless the profile is from tfprof's files. */
struct checks checks_run(const struct profile *profile, struct model *model);
void checks_free(struct checks *checks);

#endif
