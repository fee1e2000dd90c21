/* The middle and the noise of a series of times. */
#ifndef PROFILE_ANALYSIS_STATISTICS_H
#define PROFILE_ANALYSIS_STATISTICS_H

#include "profile/base/containers.h"

/* Sorts the array. 0 if it is empty. */
int64_t median_of(int64_t *values);

struct estimate {
    int64_t value;
    int64_t noise; /* three standard errors; negative if there are too few values to tell */
};

/* The median of the means of ten blocks in a row. It passes over a few outliers, but takes in
 * what comes up every few steps, and drift shows as noise. */
struct estimate estimate_typical(const int64_t *series);

struct estimate estimate_mean(const int64_t *series);

/* Of the difference between two estimates. */
int64_t noise_of_change(struct estimate before, struct estimate after);

#endif
