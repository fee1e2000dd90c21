/* What is worth changing, by the most that it could save. */
#ifndef PROFILE_ANALYSIS_FINDINGS_H
#define PROFILE_ANALYSIS_FINDINGS_H

#include "profile/analysis/ranks.h"

/* Besides the bottlenecks. */
enum {
    FINDING_STRAGGLER = BOTTLENECK_COUNT + 1,
    FINDING_IMBALANCE,
    FINDING_GROWTH,
    FINDING_KIND_COUNT
};

enum {
    LEAST_SAVING_PERCENT = 5
};

struct finding {
    int kind;
    int64_t rank, device;
    int64_t saving, whole; /* of a mean step's nanoseconds; for growth, of the peak's bytes */
    struct activity place; /* the largest; for growth, `ns` is its bytes per step */
    int64_t places;
    struct activity behind;  /* of a synchronisation: long host work that it left uncovered */
    int64_t process;         /* how many were added before its own */
    int64_t steps, of_steps; /* that the largest place came up in */
    int64_t kernels, kernel_ns, idle_ns, host_input_ns; /* in a mean step */
};

struct findings {
    struct ranks ranks; /* which has the texts */
    struct finding *all;
    int64_t judged; /* processes whose time could be split */
    /* The largest of each that is no finding; `saving` is 0 if there is none. */
    struct finding stall; /* that comes from one step; its `saving` is for all steps together */
    struct finding unexplained; /* idle time that points to no bottleneck */
};

void findings_add(struct findings *findings, const struct profile *profile);

/* Leaves one of each kind, largest first. */
void findings_finish(struct findings *findings);

void findings_free(struct findings *findings);

#endif
