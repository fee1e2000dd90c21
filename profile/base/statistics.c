#include "profile/base/statistics.h"

#include <math.h>
#include <stddef.h>

#define STANDARD_ERRORS 3.0
/* This holds for a normal distribution. */
#define DEVIATION_PER_MEDIAN_DEVIATION 1.4826

enum {
    BLOCKS = 10,
    FEWEST_FOR_NOISE = 3,
    /* Spikes recur if there are this many, */
    FEWEST_SPIKES = 3,
    /* each this many median deviations above the median, */
    SPIKE_DEVIATIONS = 10,
    /* and not this many times lower than the least of the highest few. */
    UNLIKE_FACTOR = 4,
    /* Two are enough if each is this share of the sum. */
    GREAT_SPIKE_PERCENT = 5,
};

int64_t median_of(int64_t *values)
{
    if (!arrlen(values))
        return 0;
    array_sort(values, compare_int64);
    int64_t low = values[(arrlen(values) - 1) / 2], high = values[arrlen(values) / 2];
    return low + (high - low) / 2;
}

int64_t lower_quartile_of(int64_t *values)
{
    array_sort(values, compare_int64);
    return arrlen(values) ? values[(arrlen(values) - 1) / 4] : 0;
}

int64_t samples_count(const struct sample *samples)
{
    int64_t count = 0;
    array_for_each (sample, samples)
        count += sample->count;
    return count;
}

int64_t samples_value_at(struct sample *samples, int64_t place)
{
    _Static_assert(offsetof(struct sample, value) == 0, "they sort as their values do");
    array_sort(samples, compare_int64);
    array_for_each (sample, samples) {
        if ((place -= sample->count) < 0)
            return sample->value;
    }
    return 0;
}

int64_t samples_median(struct sample *samples)
{
    int64_t count = samples_count(samples);
    int64_t low = samples_value_at(samples, (count - 1) / 2);
    return low + (samples_value_at(samples, count / 2) - low) / 2;
}

static int64_t *copy_of(const int64_t *values, int64_t count)
{
    int64_t *copy = NULL;
    for (int64_t i = 0; i < count; i++)
        arrput(copy, values[i]);
    return copy;
}

static double mean_of(const int64_t *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i];
    return count ? sum / (double)count : 0;
}

static double middle_of(const int64_t *values, int64_t count)
{
    int64_t *copy = copy_of(values, count), median = median_of(copy);
    arrfree(copy);
    return (double)median;
}

static double standard_deviation_of(const int64_t *values)
{
    double mean = mean_of(values, arrlen(values)), squares = 0;
    array_for_each (value, values)
        squares += pow((double)*value - mean, 2);
    return sqrt(squares / (double)MAX(arrlen(values) - 1, 1));
}

static double median_deviation_of(const int64_t *values)
{
    int64_t *deviations = copy_of(values, arrlen(values)), median = median_of(deviations);
    array_for_each (value, deviations)
        *value = llabs(*value - median);
    int64_t deviation = median_of(deviations);
    arrfree(deviations);
    return (double)deviation;
}

/* Measures drift by how the centres of consecutive blocks vary. A few of them may lie far out. */
static int64_t noise_of_drift(const int64_t *series, double centre_of(const int64_t *, int64_t))
{
    int64_t length = arrlen(series), *centres = NULL;
    for (int64_t i = 0; length >= BLOCKS && i < BLOCKS; i++) {
        int64_t first = length * i / BLOCKS, end = length * (i + 1) / BLOCKS;
        arrput(centres, llround(centre_of(series + first, end - first)));
    }
    double deviation = DEVIATION_PER_MEDIAN_DEVIATION * median_deviation_of(centres);
    arrfree(centres);
    return llround(STANDARD_ERRORS * deviation / sqrt(BLOCKS));
}

/* Values above this are spikes that recur, such as a stall in every fiftieth step. */
static double spike_floor(const int64_t *series)
{
    int64_t count = arrlen(series);
    if (count <= 2 * (int64_t)FEWEST_SPIKES)
        return INFINITY;
    int64_t *sorted = copy_of(series, count);
    double median = (double)median_of(sorted), high = (double)sorted[count - FEWEST_SPIKES];
    double second = (double)sorted[count - 2];
    if (second - median > mean_of(series, count) * (double)count / 100 * GREAT_SPIKE_PERCENT)
        high = second;
    double least = median + fmax(SPIKE_DEVIATIONS * median_deviation_of(series),
                                 (high - median) / UNLIKE_FACTOR);
    arrfree(sorted);
    return high > least ? least : INFINITY;
}

/* Returns by how many the count of spikes could differ in another run. With regular gaps that is
 * one, by where the run ends. The less regular they are, the nearer it is to a Poisson count's
 * noise. */
static double noise_of_spike_count(const int64_t *series, double least)
{
    int64_t *gaps = NULL, last = -1;
    for (int64_t i = 0; i < arrlen(series); i++) {
        if ((double)series[i] <= least)
            continue;
        if (last >= 0)
            arrput(gaps, i - last);
        last = i;
    }
    double irregularity = standard_deviation_of(gaps) / fmax(mean_of(gaps, arrlen(gaps)), 1);
    double noise = STANDARD_ERRORS * sqrt((double)arrlen(gaps) + 1) * irregularity;
    arrfree(gaps);
    return fmax(noise, 1);
}

/* Spikes would hide behind the deviation that they themselves make. So their mean height is taken
 * out of the values first, and only their number is left to chance. Frees `values`. */
static struct estimate mean_of_some(int64_t *values, const int64_t *series)
{
    double count = (double)arrlen(values), least = spike_floor(series);
    struct estimate estimate = {llround(mean_of(values, arrlen(values))), .noise = -1};
    int64_t *spikes = NULL;
    array_for_each (value, values) {
        if ((double)*value > least)
            arrput(spikes, *value);
    }
    if (spikes) {
        double height = mean_of(spikes, arrlen(spikes)) - middle_of(series, arrlen(series));
        array_for_each (value, values)
            *value -= (double)*value > least ? llround(height) : 0;
        estimate.spike_noise = llround(noise_of_spike_count(series, least) * height / count);
    }
    if (count >= FEWEST_FOR_NOISE)
        estimate.noise = MAX(llround(STANDARD_ERRORS * standard_deviation_of(values) / sqrt(count)),
                             noise_of_drift(values, mean_of));
    arrfree(spikes);
    arrfree(values);
    return estimate;
}

struct estimate estimate_mean(const int64_t *series)
{
    return mean_of_some(copy_of(series, arrlen(series)), series);
}

struct estimate estimate_typical(const int64_t *series)
{
    int64_t *kept = copy_of(series, arrlen(series)), highest = 0;
    for (int64_t i = 0; i < arrlen(series); i++)
        highest = series[i] > series[highest] ? i : highest;
    if (arrlen(kept) >= STEPS_TO_SPARE_ONE)
        arrdel(kept, highest);
    return mean_of_some(kept, series);
}

/* The noise is from the values around the middle, so it holds for steps of two kinds too. */
struct estimate estimate_median(struct sample *samples, const int64_t *series)
{
    int64_t count = samples_count(samples);
    struct estimate estimate = {samples_median(samples), .noise = -1};
    if (count >= FEWEST_FOR_NOISE) {
        int64_t reach = (int64_t)ceil(STANDARD_ERRORS * sqrt((double)count) / 2);
        int64_t low = MAX(count / 2 - reach, count >= STEPS_TO_SPARE_ONE);
        int64_t spread =
            samples_value_at(samples, count - 1 - low) - samples_value_at(samples, low);
        estimate.noise = MAX(spread / 2, noise_of_drift(series, middle_of));
    }
    return estimate;
}

/* Spikes that only one run has are the change itself, so the calmer run says what chance can do. */
int64_t noise_of_change(struct estimate before, struct estimate after)
{
    if (before.noise < 0 || after.noise < 0)
        return -1;
    double of_spikes = M_SQRT2 * (double)MIN(before.spike_noise, after.spike_noise);
    return llround(hypot(hypot((double)before.noise, (double)after.noise), of_spikes));
}
