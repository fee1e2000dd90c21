/* The steps that have shapes, as a sample of all steps.
 *
 * The first steps are always in the sample, and are often unlike the rest, as in a warm-up of batch
 * sizes. So each step of the run is counted for the sampled one whose GPU time is nearest to its
 * own. */
#pragma once

#include "profile/model/profile.h"

struct step_sample {
    const struct shaped_step *step;
    int64_t ns;     /* its step time, without pauses */
    int64_t weight; /* the steps that it stands for; at least 1 */
};

struct step_samples {
    struct step_sample *all; /* in the order of the steps; the caller frees the array */
    /* Steps whose kernels differ from those of every sample, in both number and time. They are in
     * no weight. This is 0 unless they recur. */
    int64_t unlike_steps;
    int64_t like_mean_ns; /* of the run's timed steps without those; 0 if there are none */
};

struct step_samples step_samples_of(const struct profile *profile);
