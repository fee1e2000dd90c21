/* A note tells of lost time that is no finding, because a remedy would not shorten the usual step:
 * a GPU that is idle but not the busiest, or frequent evaluations and saves. Each has a function
 * that finds it and one that gives its sentence. */
#ifndef PROFILE_ANALYSIS_FINDINGS_NOTES_H
#define PROFILE_ANALYSIS_FINDINGS_NOTES_H

#include "profile/analysis/findings/timing.h"

/* The largest loss of a GPU that is not its process's busiest, in a mean step. */
struct idle_gpu {
    int64_t rank, device;
    enum time_category category;
    int64_t ns, wall_ns;
    const char *whole; /* from timing_whole() */
    struct activity place;
};

/* Evaluations or saves that take much of the loop, in the process where they take most. */
struct between_steps {
    enum run_phase phase;
    int64_t rank;
    int64_t count, ns, mean_ns, loop_ns;
};

/* Appends those of one process to the array. */
void notes_add_idle_gpus(struct idle_gpu **idle_gpus, struct ranks *ranks,
                         const struct timing *timing, const struct time_split *splits);
struct label idle_gpu_sentence(const struct ranks *ranks, const struct idle_gpu *idle,
                               bool is_gpu_bound);

/* The caller frees the array. */
struct between_steps *notes_between_steps(const struct ranks *ranks);
struct label between_steps_sentence(const struct ranks *ranks, const struct between_steps *between);

#endif
