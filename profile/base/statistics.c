#include "profile/base/statistics.h"

#include <math.h>

#define STANDARD_ERRORS 3.0
/* For a normal distribution. */
#define DEVIATION_PER_MEDIAN_DEVIATION 1.4826

enum {
    BLOCKS = 10,
    FEWEST_FOR_NOISE = 3
};

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t median_of(int64_t *values)
{
    if (!arrlen(values))
        return 0;
    array_sort(values, ascending);
    int64_t low = values[(arrlen(values) - 1) / 2], high = values[arrlen(values) / 2];
    return low + (high - low) / 2;
}

int64_t lower_quartile_of(int64_t *values)
{
    array_sort(values, ascending);
    return arrlen(values) ? values[(arrlen(values) - 1) / 4] : 0;
}

static double mean_of(const int64_t *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i];
    return count ? sum / (double)count : 0;
}

struct estimate estimate_mean(const int64_t *series)
{
    double count = (double)arrlen(series), mean = mean_of(series, arrlen(series)), squares = 0;
    array_for_each (value, series)
        squares += pow((double)*value - mean, 2);
    return (struct estimate){llround(mean),
                             count < FEWEST_FOR_NOISE
                                 ? -1
                                 : llround(STANDARD_ERRORS * sqrt(squares / (count - 1) / count))};
}

/* From the means of blocks in a row, of which a few may lie far out. */
static int64_t noise_of_drift(const int64_t *series)
{
    int64_t length = arrlen(series), *means = NULL;
    for (int64_t i = 0; length >= BLOCKS && i < BLOCKS; i++) {
        int64_t first = length * i / BLOCKS, end = length * (i + 1) / BLOCKS;
        arrput(means, llround(mean_of(series + first, end - first)));
    }
    int64_t median = median_of(means);
    array_for_each (mean, means)
        *mean = llabs(*mean - median);
    double deviation = DEVIATION_PER_MEDIAN_DEVIATION * (double)median_of(means);
    arrfree(means);
    return llround(STANDARD_ERRORS * deviation / sqrt(BLOCKS));
}

struct estimate estimate_typical(const int64_t *series)
{
    int64_t *kept = NULL, highest = 0;
    for (int64_t i = 0; i < arrlen(series); i++)
        highest = series[i] > series[highest] ? i : highest;
    for (int64_t i = 0; i < arrlen(series); i++) {
        if (i != highest || arrlen(series) < STEPS_TO_SPARE_ONE)
            arrput(kept, series[i]);
    }
    struct estimate estimate = estimate_mean(kept);
    if (estimate.noise >= 0)
        estimate.noise = MAX(estimate.noise, noise_of_drift(kept));
    arrfree(kept);
    return estimate;
}

/* The noise is from the values around the middle, so it holds for steps of two kinds too. */
struct estimate estimate_median(const int64_t *series)
{
    int64_t *sorted = NULL, count = arrlen(series);
    array_for_each (value, series)
        arrput(sorted, *value);
    struct estimate estimate = {median_of(sorted), -1};
    if (count >= FEWEST_FOR_NOISE) {
        int64_t reach = (int64_t)ceil(STANDARD_ERRORS * sqrt((double)count) / 2);
        int64_t low = MAX(count / 2 - reach, count >= STEPS_TO_SPARE_ONE);
        estimate.noise = MAX((sorted[count - 1 - low] - sorted[low]) / 2, noise_of_drift(series));
    }
    arrfree(sorted);
    return estimate;
}

int64_t noise_of_change(struct estimate before, struct estimate after)
{
    return before.noise < 0 || after.noise < 0
               ? -1
               : llround(hypot((double)before.noise, (double)after.noise));
}
