/* Sets each node's work beside what its GPU could have done in that time.
 * docs/reference/efficiency.md defines the figures. Amounts are for one step, and one that is
 * unknown is NONE. */
#pragma once

#include "profile/analysis/efficiency/costs.h"
#include "profile/analysis/folding.h"

/* What sets the speed of some work. Only the first two give it a limit. */
enum pace {
    PACE_COMPUTE,
    PACE_MEMORY,
    PACE_CACHE,       /* faster than the GPU's memory, so its tensors were in the L2 cache */
    PACE_FEWER_FLOPS, /* a Winograd or FFT convolution */
    PACE_ABOVE_PEAK,  /* faster than the peak, so that is too low */
    PACE_NO_PEAK,
    PACE_NO_BYTES,
    PACE_NO_FORMULA,
    PACE_COUNT
};

/* These are sums over rows of costs, and so over all the steps that have shapes. */
struct roofline_sums {
    int64_t ns, covered_ns, flops, least_flops, bytes;
    int64_t paced_ns[PACE_COUNT];
    int64_t limit_ns;                      /* the least time of the rows that have a limit */
    int64_t measured_ns, measured_kernels; /* of the rows whose bytes are known */
    /* These are of the rows whose formula gives the FLOPs that the GPU really did. */
    int64_t executed_ns, executed_flops;
    double seconds_at_peak; /* infinite if one of them has no peak */
};

struct roofline_node {
    const char *name;
    /* These are of its main op: the longest that has FLOPs, or else a formula, or else any. */
    const char *op, *shapes, *source;
    enum work_class work_class;
    const char *class_key, *precision;

    int64_t ns, covered_ns, flops, least_flops, bytes, bytes_per_kernel;
    int64_t flops_per_second, bytes_per_second, peak_flops_per_second;
    /* It has a limit if its rows that have one take half of its time. The share of the limit that
     * it reaches is `limit_ns` over `limited_ns`, which are of those rows and all steps. */
    enum pace pace;
    const char *limit, *why_no_limit; /* One is the key of its pace, and the other NULL. */
    int64_t limit_ns, limited_ns, above_limit_ns;
    struct roofline_sums sums;
};

/* A kernel, copy or memset whose work no formula gives. */
struct uncovered_kernel {
    const char *name, *node; /* demangled; and where it takes longest */
    enum work_class work_class;
    const char *class_key;
    bool has_flops;     /* It is a product, a convolution or attention, so MFU lacks its FLOPs. */
    int64_t ns, all_ns; /* The second is of all work with shapes. */
};

struct roofline {
    int64_t steps; /* as in struct costs */
    /* The first has most time above its limit. Those without a limit follow, by their time. */
    struct roofline_node *nodes;
    struct roofline_total {
        int64_t ns, covered_ns, paced_ns[PACE_COUNT], above_limit_ns;
    } total;
    struct uncovered_kernel *uncovered; /* the longest first */
    /* The peaks of the first GPU, for each precision in which it multiplies. */
    struct roof {
        const char *precision;
        int64_t flops_per_second;
    } * roofs;
    int64_t peak_bytes_per_second;
    struct strings names; /* The profile has all other texts, and must outlive this. */
};

struct roofline roofline_of(const struct profile *profile, struct folding folding);
void roofline_free(struct roofline *roofline);

/* Such as "cache" for JSON, and "L2 cache" for people. */
const char *pace_key(enum pace pace);
const char *pace_label(enum pace pace);
