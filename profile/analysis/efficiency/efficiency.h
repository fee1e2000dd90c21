/* A process's FLOPs, its MFU, and how much of its GPU time has a formula.
 * docs/reference/efficiency.md defines the figures. One that is unknown is NONE. The struct has no
 * pointer into the profile. */
#pragma once

#include "profile/analysis/efficiency/costs.h"

/* Each is the sum over the process's GPUs. */
struct flop_rates {
    int64_t per_step, per_second; /* with the next two */
    int64_t recomputed_per_step, optimizer_per_step;
    int64_t model_per_step, model_per_second; /* without them; the second over the peak is MFU */
    int64_t unmasked_per_second;              /* and without what causal masks spare too */
    int64_t peak_per_second;
};

/* Why there are no rates. */
enum efficiency_lack {
    EFFICIENCY_IS_KNOWN,
    EFFICIENCY_LACKS_SHAPES,
    EFFICIENCY_LACKS_STEPS,    /* no step has both shapes and kernels throughout */
    EFFICIENCY_LACKS_PRODUCTS, /* nothing with a formula for FLOPs ran */
};

struct efficiency {
    enum efficiency_lack lack;
    /* If products without a formula take more than a trace of the time, the rates are too low.
     * They are then in `at_least`, and the other struct is all NONE. */
    bool is_lower_bound;
    struct flop_rates exact, at_least;
    int64_t steps;        /* that have shapes, and that the rates come from */
    int64_t step_ns;      /* the run's median; or if shapes vary, the mean of those steps */
    int64_t unlike_steps; /* as in struct step_samples */
    bool shapes_vary;
    bool is_of_mean_step;    /* of the run, since that is far longer than the median */
    int64_t gpus;            /* that multiply; 0 on the host */
    int64_t peak_per_second; /* of them all */
    const char *precision;   /* of the peak, or NULL */
    const char *gpu_model;   /* from the table of peaks, or NULL */
    bool has_given_peak;
    /* GPU time with shapes: all, that which has a formula, and that of products which have none. */
    int64_t gpu_ns, covered_ns, uncounted_ns;
};

struct efficiency efficiency_of(const struct profile *profile);

static inline const struct flop_rates *efficiency_rates(const struct efficiency *efficiency)
{
    return efficiency->is_lower_bound ? &efficiency->at_least : &efficiency->exact;
}
