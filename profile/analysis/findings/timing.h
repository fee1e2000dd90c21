/* A timing says where the time of one process goes on its busiest GPU, or why that cannot be
 * judged. It does not point into its profile, so it outlives that. timing_of() makes one, and
 * the other functions put it into words. */
#pragma once

#include "profile/analysis/ranks/ranks.h"
#include "profile/analysis/usual_step.h"
#include "profile/frameworks/framework.h"

enum {
    LEAST_SAVING_PERCENT = 5
};

/* Why time cannot be judged. Each lacks more than the one before it. */
enum timing_lack {
    LACK_NOTHING,
    LACK_STEPS,
    LACK_LOOP,
    LACK_DEVICE_RECORDS,
    LACK_KNOWN_DEVICE,
    LACK_GPU_WORK_IN_STEPS,
    LACK_GPU_WORK,
    LACK_TIMES,
};

struct timing {
    enum timing_lack lack;
    int64_t rank, device;
    int64_t steps; /* that the process has */
    struct mean_step mean;
    struct usual_step usual;
    struct timed_place stall_place; /* of the stall that `usual` leaves out, if that is known */
    struct timed_place known_check; /* the costliest wait in a library that has a known remedy */
    struct timed_place pause_place; /* of the longest pause, unless the job waited for its user */
    /* By enum non_step_kind, in the ranks' strings: a sentence on the Python that takes most. */
    string_id non_step_python[NON_STEP_SAVE + 1];
    int64_t non_step_warm_up_ns[NON_STEP_SAVE + 1]; /* The first was so much longer; or 0. */
    bool gpus_take_turns;    /* as when a model's layers are spread over the process's GPUs */
    bool tells_of_optimizer; /* A finding of its own offers a fused one, so no other need. */
    /* These are from profiler_effects.h. The texts are in the strings of the ranks. */
    bool may_be_slowed_by_profiler;
    int64_t inflation_ns;
    string_id inflation_text, profiler_stall_text;
    const struct framework *framework;
};

/* `splits` are the profile's time_splits(). The texts of the stall's place go into `ranks`. */
struct timing timing_of(struct ranks *ranks, const struct profile *profile,
                        const struct time_split *splits);

/* Such as "nothing ran on a GPU"; NULL if nothing is lacking. */
const char *timing_lack(const struct timing *timing);

/* What the usual step leaves out, such as "the stall in step 12"; it may be empty. */
struct label timing_one_offs(const struct timing *timing);

/* Such as "computes for 60.0% of a step (97.0% without the stall in step 12)". The first figure is
 * the one in the time split's table. */
struct label timing_share(const struct timing *timing, enum time_category category);

/* Returns what the timing's shares are shares of. */
static inline const char *timing_whole(const struct timing *timing)
{
    return timing->steps ? "a step" : "the recording";
}

static inline bool is_worth_saving(int64_t saving, int64_t whole)
{
    return saving > 0 && saving >= whole / 100 * LEAST_SAVING_PERCENT;
}
