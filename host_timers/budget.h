/* Chooses the steps whose ops are recorded, so that ops cost at most a given share of the run.
 *
 * The first steps have ops, and so has every step while the GPU hides their cost. Of the others a
 * random sample has, and so have the few steps after a surprise. The size of the sample follows the
 * cost, which is measured by timing steps with and without ops. docs/reference/overhead.md has the
 * rules.
 *
 * This is arithmetic alone. It reads no clock, and allocates nothing. */
#pragma once

#include "tape/records.h"

enum {
    BUDGET_FIRST_STEPS = 100,
    BUDGET_RUN_MEMORY = 5,
    BUDGET_TRIAL_MEMORY = 32,
};

/* What is known when a step is about to begin. The sums are of the whole run so far. */
struct budget_signs {
    int64_t step, time;
    /* The step may begin a little before or after this moment, so its ops need a lead-in. */
    bool is_approximate;
    int64_t launches, names; /* The second counts different kernels, and new ops of the C API. */
    int64_t gpu_covered_ns, gpu_idle_ns;
    int64_t peak_bytes;
};

/* Starts as zeros, but for `share`. */
struct budget {
    double share; /* of the job's time */
    struct budget_signs last;
    struct tape_ops choice; /* for the step that is under way */

    /* The cost of ops: each trial compares two neighbouring runs of steps, with and without. */
    struct budget_run {
        int64_t steps, ns[BUDGET_RUN_MEMORY];
    } runs[2]; /* by whether they had ops */
    int64_t trials, differences[BUDGET_TRIAL_MEMORY];
    double cost_ns; /* for one step, on the high side; 0 before any trial */

    /* What a step is usually like. */
    double usual_ns, longest_ns;
    int64_t fewest_launches, most_launches, noted_peak;

    struct budget_cover {
        int64_t covered_ns, idle_ns; /* at the start of the window in hand */
        uint32_t idle_windows;       /* a bit for each of the latest, newest first */
        int64_t busy_streak, patience, windows_hidden;
        bool is_exposed;
    } cover;

    /* Each of these is a number of steps with ops. */
    double sample_debt, surprise_debt;
    int burst_left, surprise_left;
};

/* Steps may be left out, but do not go back. */
struct tape_ops budget_choose(struct budget *budget, const struct budget_signs *signs);
