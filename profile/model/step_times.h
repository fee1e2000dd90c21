/* The figures of a run's step times, such as their median, and how the run divides into set-up,
 * steps, evaluations, saves and pauses.
 *
 * Every command takes these figures from run_times_of(), so no two can disagree.
 * docs/reference/time.md defines them. */
#pragma once

#include "profile/base/statistics.h"
#include "profile/model/profile.h"

struct slowest_step {
    int64_t number, ns;
};

/* Gives the slowest step of a merged row, or else the step itself. */
struct slowest_step slowest_in_row(const struct profile *profile, const struct step *step);

/* The steps that give the step time: those of the best quality that the run has. Recording ops
 * slows a step, so if ops are only a sample, the steps that have them are left out. */
struct timed_set {
    enum time_quality quality;
    bool is_without_ops;
};

struct timed_set timed_set_of(const struct profile *profile);

static inline bool timed_set_has(struct timed_set set, const struct step *step)
{
    return step_time_quality(step) == set.quality && (step->lacks_ops || !set.is_without_ops);
}

/* A step that lacks kernels took at least its time, unless the one before lacks them too. */
bool step_may_be_slowest(const struct step *step);

/* Returns the times of the timed steps, with those of merged steps rounded to their
 * bins. The caller frees the array. */
struct sample *timed_steps(const struct profile *profile);

/* Reads the row files, if they have every row, to make the median of a long run exact. */
void step_times_settle_median(struct profile *profile);

/* Whether a framework's job died before it showed any loop. Its 1 s windows are all set-up. */
bool died_in_set_up(const struct profile *profile);

enum run_phase {
    PHASE_SET_UP, /* with step 0 */
    PHASE_STEPS,
    PHASE_EVALUATIONS,
    PHASE_SAVES,
    PHASE_PAUSES,
    PHASE_UNRECORDED, /* between the windows of a trace, or where the ends of steps were lost */
    PHASE_AFTER_STEPS,
    PHASE_COUNT,
};

struct phase_time {
    int64_t ns, count;
};

/* The training loop: the steps after the set-up, and the evaluations, saves and pauses among them.
 * Waits for the user do not count as its pauses, and `ns` includes no pause. */
struct loop_times {
    int64_t ns;
    struct phase_time phases[PHASE_COUNT];
};

/* That phase's time, spread over the loop's steps. */
static inline int64_t loop_time_per_step(const struct loop_times *loop, enum run_phase phase)
{
    return loop->phases[phase].ns / MAX(loop->phases[PHASE_STEPS].count, 1);
}

struct run_times {
    int64_t steps;
    struct timed_set set;
    int64_t timed_steps;
    int64_t median_ns, mean_ns; /* of those; NONE if there are none */
    int64_t has_exact_median;   /* or else it is within 1 / BIN_ERROR_FRACTION */
    int64_t slowest_ns, slowest_step;
    int64_t timed_ns;                      /* of the timed steps, or else of the whole run */
    int64_t length_ns;                     /* NONE for an input without times */
    struct phase_time phases[PHASE_COUNT]; /* these add up to the length */
    struct loop_times loop;
};

struct run_times run_times_of(const struct profile *profile);
