#include "profile/model/own_cost.h"

#include "profile/base/statistics.h"

#include <math.h>

/* The standard error of a median is this many median deviations, over the root of the count. */
#define ERROR_PER_DEVIATION 1.86

enum {
    NEIGHBOURS = 4, /* on each side */
    /* Ops may go on or off in the middle of the steps next to a burst. */
    FARTHEST_NEIGHBOUR = NEIGHBOURS + 2,
    FEWEST_COMPARISONS = 3,
};

/* Merged rows have lost their neighbours, so a long run goes by its latest steps. */
static bool plays(const struct step *step, enum step_trial part)
{
    return step->trial == part && !step->merged_count && step_time_quality(step) == TIME_EXACT;
}

static void add_neighbours(int64_t **times, const struct profile *profile, int64_t edge, int side)
{
    const struct step *steps = profile->steps;
    int found = 0;
    for (int64_t i = edge + side; IS_INDEX(i, steps) && found < NEIGHBOURS; i += side) {
        if (llabs(steps[i].number - steps[edge].number) > FARTHEST_NEIGHBOUR ||
            steps[i].trial == TRIAL_WITH_OPS)
            return;
        if (plays(&steps[i], TRIAL_WITHOUT_OPS)) {
            arrput(*times, step_time(profile, &steps[i]));
            found++;
        }
    }
}

static int64_t *differences_of(const struct profile *profile)
{
    const struct step *steps = profile->steps;
    int64_t *differences = NULL;
    for (int64_t next = 0; next < arrlen(steps);) {
        int64_t first = next++, *with = NULL, *without = NULL;
        if (!plays(&steps[first], TRIAL_WITH_OPS))
            continue;
        while (next < arrlen(steps) && plays(&steps[next], TRIAL_WITH_OPS) &&
               steps[next].number - 1 == steps[next - 1].number)
            next++;
        for (int64_t i = first; i < next; i++)
            arrput(with, step_time(profile, &steps[i]));
        add_neighbours(&without, profile, first, -1);
        add_neighbours(&without, profile, next - 1, 1);
        if (without)
            arrput(differences, median_of(with) - median_of(without));
        arrfree(with);
        arrfree(without);
    }
    return differences;
}

/* Two standard errors, and more where few values must show their own spread. */
static int64_t noise_of(int64_t *differences, int64_t median)
{
    double count = (double)arrlen(differences);
    array_for_each (difference, differences)
        *difference = llabs(*difference - median);
    double error = ERROR_PER_DEVIATION * (double)median_of(differences) / sqrt(count);
    return llround(MIN(error * 2 * (1 + 4 / count), 0x1p60));
}

/* The host's cost slows a step only while its GPUs wait. */
static int64_t cost_in(const struct profile *profile, const struct step *step, int64_t each_ns)
{
    int64_t idle_ns = step_time(profile, step);
    step_for_each_device (device, profile, step)
        idle_ns =
            time_step_has_split(step, device) ? MIN(idle_ns, time_idle(device->parts)) : idle_ns;
    return step->lacks_ops ? 0 : (int64_t)MIN((__int128)each_ns * step_weight(step), idle_ns);
}

struct own_cost own_cost_of(const struct profile *profile)
{
    int64_t *differences = differences_of(profile);
    struct own_cost cost = {arrlen(differences), NONE, NONE, NONE,
                            profile->steps ? 0 : profile_length(profile)};
    if (cost.comparisons >= FEWEST_COMPARISONS) {
        int64_t median = median_of(differences);
        cost.per_step_ns = MAX(median, 0);
        cost.noise_ns = noise_of(differences, median);
        cost.ns = 0;
    }
    array_for_each (step, profile->steps) {
        if (!profile_is_timed(profile, step))
            continue;
        cost.of_ns += step_time(profile, step);
        cost.ns += cost.per_step_ns == NONE ? 0 : cost_in(profile, step, cost.per_step_ns);
    }
    arrfree(differences);
    return cost;
}
