/* The rows of steps, and of the evaluations and saves between them, which are called non-steps.
 *
 * A period is a step or a non-step. Each has a `struct step`, and a `struct step_device` for each
 * of its devices. In a long run, old rows that are alike become one merged row, so code that counts
 * steps uses step_weight(). */
#pragma once

#include "profile/model/collections.h"
#include "profile/model/time_parts.h"

/* How the end of a step was found. docs/reference/steps.md describes the rules. */
enum step_rule {
    RULE_MARKS = 1,
    RULE_PROFILER_STEP = 2,
    RULE_OPTIMIZER = 3,
    RULE_REPEATS = 4,
    RULE_WINDOWS = 5,
    RULE_MARKER = 6,
    RULE_LOADER = 7,
    RULE_MODEL_CALLS = 8,
    RULE_TRAINING_CALLS = 9,
    RULE_GRAPH_CALLS = 10,
};

/* What a job does between two steps that is set apart from both. */
enum non_step_kind {
    NON_STEP_EVALUATION = 1,
    NON_STEP_SAVE = 2,
};

/* Averages of parts and nodes use the first of these classes that has any steps. */
enum step_class {
    CLASS_STEADY = 0,
    CLASS_NO_KERNELS = 1, /* device records are missing in it, or its time is unknown */
    CLASS_NO_OPS = 2,     /* its ops were not recorded, or only some of them */
    CLASS_WARM_UP = 3,
    CLASS_OUTSIDE = 4, /* no step at all */
};

/* The part that a step plays in measuring the cost of ops. Only steps chosen at random play one. */
enum step_trial {
    TRIAL_NONE = 0,
    TRIAL_WITH_OPS = 1,
    TRIAL_WITHOUT_OPS = 2,
};

/* Step times are averaged over the steps of the best quality that a run has. */
enum time_quality {
    TIME_EXACT = 0,
    TIME_GUESSED = 1, /* from the marks, where kernels are missing */
    TIME_WITH_SET_UP = 2,
    TIME_NONE = 3, /* there are no steps, or the input has no times */
};

enum {
    MOST_OP_SETS = 8,
    MAGNITUDE_COUNT = 64, /* A magnitude is the number of binary digits of an amount. */
};

enum step_measure {
    OF_TENSORS, /* the bytes of the median block that an op made and left */
    OF_WORK,    /* the nanoseconds of all device work but collectives */
    MEASURE_COUNT,
};

/* What tells kinds of step apart. Each member is 0 if unknown, as magnitudes are in training. */
struct step_signature {
    int op_set; /* Steps that ran much the same ops have the same number, up to MOST_OP_SETS. */
    int magnitudes[MEASURE_COUNT];
};

/* A step, a non-step, or several of either in a merged row. */
struct step {
    int64_t number;     /* for a non-step, that of the step before */
    int64_t serial;     /* how many steps and non-steps came before it */
    int64_t non_step;   /* enum non_step_kind, or 0 for a step */
    int64_t rule;       /* enum step_rule */
    int64_t step_class; /* enum step_class */
    int64_t start, end; /* its window on the host; `end` is its mark */
    /* From the end of the period before to its own, device work included. See step_ends.h. */
    int64_t starts_at, ends_at;
    int64_t has_unknown_time; /* one of those two is a guess, or the trace ends inside it */
    int64_t lacks_ops, lacks_kernels;
    int64_t follows_missing_kernels; /* the step before lacks some */
    int64_t host_ns;                 /* in nodes, summed over threads */
    int64_t input_ns; /* that the host took to fetch data; 0 before any device work */
    int64_t trial;    /* enum step_trial */
    int64_t device_events, device_sum_ns;
    int64_t copy_events, copy_sum_ns;   /* the part of those two that is copies and memsets */
    struct collection_sums collections; /* in its window on the host */
    int64_t signature;                  /* a struct step_signature, with a byte for each member */
    int64_t first_device, device_count; /* its rows, which step_devices_of() finds */
    /* A merged row stands for this many, which are alike and need not be neighbours; in any other
     * row these members are 0. Its number and starts are those of the first, and its ends those of
     * the last. Its amounts are sums, and its peaks the highest. */
    int64_t merged_count, last_number;
    int64_t sum_ns, window_sum_ns; /* of their step times, and of their windows on the host */
    int64_t slowest_ns, slowest_number;
};

/* What a step did on one device. */
struct step_device {
    int64_t device;
    int64_t events, busy_ns;
    int64_t span_ns;  /* from the start of its first work to the end of its last */
    int64_t last_end; /* of the work that the step launched, or 0 */
    int64_t peak_allocated, peak_reserved, peak_driver; /* in bytes; NONE if unknown */
    int64_t parts[PART_COUNT]; /* of the step's time; all 0 before the device's first work */
    int64_t categories[CATEGORY_COUNT]; /* the same time again */
};

/* How many steps, evaluations or saves a row stands for. */
static inline int64_t step_weight(const struct step *step)
{
    return step->merged_count ? step->merged_count : 1;
}

/* The class in the time totals: a kernel whose record is missing would pass for idle time. */
static inline enum step_class step_split_class(const struct step *step)
{
    return !step->non_step && (step->lacks_kernels || step->has_unknown_time)
               ? CLASS_NO_KERNELS
               : (enum step_class)step->step_class;
}

int64_t step_signature_pack(struct step_signature signature);
struct step_signature step_signature_of(const struct step *step);

enum time_quality step_time_quality(const struct step *step);

/* Whether the step's parts on that device are known. */
bool time_step_has_split(const struct step *step, const struct step_device *device);

/* The time in which a device did not compute. */
int64_t step_device_loss(const struct step_device *row);

/* These add the members that are sums, and raise peaks. */
void step_add_amounts(struct step *sum, const struct step *more);
void step_device_add(struct step_device *sum, const struct step_device *more);

/* Any process gets steps from repeats or windows of time. The other rules need a real loop. */
static inline bool step_is_of_a_loop(const struct step *step)
{
    return step->rule != RULE_REPEATS && step->rule != RULE_WINDOWS;
}
