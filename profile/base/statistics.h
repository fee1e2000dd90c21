/* Estimates the mean or median of a series of step times, with its noise: how far chance alone
 * could move the estimate. `diff` uses that to tell a real change. All arrays are growable ones. */
#pragma once

#include "profile/base/containers.h"

/* These sort the array, and give 0 if it is empty. */
int64_t median_of(int64_t *values);
int64_t lower_quartile_of(int64_t *values);

/* One value of a histogram, and how often it occurred. */
struct sample {
    int64_t value, count;
};

int64_t samples_count(const struct sample *samples);

/* These sort the array too. `place` counts from 0 in the order of values. */
int64_t samples_value_at(struct sample *samples, int64_t place);
int64_t samples_median(struct sample *samples);

/* From this many steps on, the slowest is left out as an outlier. */
enum {
    STEPS_TO_SPARE_ONE = 5
};

struct estimate {
    int64_t value;
    int64_t noise;       /* three standard errors; negative if there are too few values to tell */
    int64_t spike_noise; /* the further noise from the number of recurring spikes */
};

/* Each series below must be in time order, because drift counts as noise. */

/* Gives the mean without the one highest value, if there are STEPS_TO_SPARE_ONE or more. */
struct estimate estimate_typical(const int64_t *series);

struct estimate estimate_mean(const int64_t *series);

/* Gives the median of the samples, which it sorts. The series only shows the drift, so it may hold
 * means. */
struct estimate estimate_median(struct sample *samples, const int64_t *series);

/* Returns the noise of the difference between two estimates, or -1 if either has none. */
int64_t noise_of_change(struct estimate before, struct estimate after);
