#include "profile/analysis/efficiency/efficiency.h"

#include "profile/analysis/efficiency/step_samples.h"
#include "profile/model/own_cost.h"
#include "profile/model/step_times.h"

#include <math.h>

#define MOST_UNCOUNTED_SHARE 0.02 /* of the time of all products */
#define MOST_MEAN_OVER_MEDIAN 1.15
#define MOST_SPREAD_OF_EQUAL_STEPS 0.01

enum {
    LEAST_STEPS_FOR_A_MEAN = 20
};

static const struct flop_rates unknown_rates = {NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE};

struct step_sums {
    double count, ns, flops, recomputed_flops, optimizer_flops, masked_flops;
    int64_t least_flops, most_flops;
};

static int64_t mean_of(double sum, double count)
{
    return llround(MIN(sum / count, 0x1p62));
}

static struct step_sums sum_steps(const struct step_sample *samples)
{
    struct step_sums sums = {.least_flops = INT64_MAX};
    array_for_each (sample, samples) {
        const struct shaped_step *step = sample->step;
        double weight = (double)sample->weight;
        sums.least_flops = MIN(sums.least_flops, step->flops);
        sums.most_flops = MAX(sums.most_flops, step->flops);
        sums.count += weight;
        sums.ns += weight * (double)sample->ns;
        sums.flops += weight * (double)step->flops;
        sums.recomputed_flops += weight * (double)step->recomputed_flops;
        sums.optimizer_flops += weight * (double)step->optimizer_flops;
        sums.masked_flops += weight * (double)step->masked_flops;
    }
    return sums;
}

static void add_coverage(struct efficiency *efficiency, const struct costs *costs)
{
    int64_t all_ns = 0, covered_ns = 0, counted_ns = 0, uncounted_ns = 0;
    array_for_each (row, costs->rows) {
        all_ns += row->ns;
        covered_ns += row->traits & COST_KNOWN ? row->ns : 0;
        counted_ns += row->flops ? row->ns : 0;
        uncounted_ns += row->traits & COST_UNCOUNTED_FLOPS ? row->ns : 0;
    }
    efficiency->is_lower_bound =
        (double)uncounted_ns > (double)(counted_ns + uncounted_ns) * MOST_UNCOUNTED_SHARE;
    if (!all_ns)
        return;
    efficiency->gpu_ns = costs_per_step(costs, all_ns);
    efficiency->covered_ns = costs_per_step(costs, covered_ns);
    efficiency->uncounted_ns = costs_per_step(costs, uncounted_ns);
}

/* Returns the sum of the peaks, or NONE if any is unknown. */
static int64_t add_devices(struct efficiency *efficiency, const struct costs *costs)
{
    double sum = 0;
    bool is_known = true;
    array_for_each (device, costs->devices) {
        if (!device->multiplies)
            continue;
        efficiency->gpus += device->device != HOST_DEVICE;
        efficiency->gpu_model = efficiency->gpu_model ?: device->peaks.model;
        sum += device->peaks.flops[costs->precision];
        is_known &= device->peaks.flops[costs->precision] > 0;
    }
    return is_known && sum >= 1 ? mean_of(sum, 1) : NONE;
}

/* The median would hide stalls that recur, or a GPU that was slow for part of the run. As in diff,
 * the mean is without the slowest step. */
static void choose_step_time(struct efficiency *efficiency, struct run_times run)
{
    double steps = (double)run.timed_steps;
    double mean_ns = ((double)run.mean_ns * steps - (double)run.slowest_ns) / MAX(steps - 1, 1);
    efficiency->is_of_mean_step = run.timed_steps >= LEAST_STEPS_FOR_A_MEAN &&
                                  mean_ns > (double)run.median_ns * MOST_MEAN_OVER_MEDIAN;
    efficiency->step_ns = efficiency->is_of_mean_step ? mean_of(mean_ns, 1) : run.median_ns;
}

static void add_rates(struct efficiency *efficiency, const struct profile *profile)
{
    struct step_samples samples = step_samples_of(profile);
    struct step_sums sums = sum_steps(samples.all);
    int64_t steps = arrlen(samples.all);
    arrfree(samples.all);
    if (!sums.most_flops || !sums.count) {
        efficiency->lack = EFFICIENCY_LACKS_PRODUCTS;
        return;
    }
    efficiency->steps = steps;
    efficiency->unlike_steps = samples.unlike_steps;
    efficiency->shapes_vary =
        samples.unlike_steps || (double)sums.most_flops - (double)sums.least_flops >
                                    (double)sums.most_flops * MOST_SPREAD_OF_EQUAL_STEPS;
    /* One step cannot show that the others are like it. The steps with shapes are few, and their
     * ops slow them. So their weighted FLOPs go with the mean of the steps that they stand for. */
    struct run_times run = run_times_of(profile);
    int64_t mean_ns = samples.unlike_steps ? samples.like_mean_ns : run.mean_ns;
    int64_t cost_ns = run.set.is_without_ops ? MAX(own_cost_of(profile).per_step_ns, 0) : 0;
    int64_t ns_with_ops = mean_of(sums.ns, sums.count);
    if (!efficiency->shapes_vary && steps > 1)
        choose_step_time(efficiency, run);
    else if (profile->recording.has_glances && mean_ns > 0 && efficiency->gpus)
        efficiency->step_ns = mean_ns;
    else
        efficiency->step_ns = ns_with_ops - MIN(cost_ns, ns_with_ops / 2);
    double ns = (double)efficiency->step_ns * sums.count;
    double model_flops = sums.flops - sums.recomputed_flops - sums.optimizer_flops;
    *(efficiency->is_lower_bound ? &efficiency->at_least : &efficiency->exact) =
        (struct flop_rates){
            .per_step = mean_of(sums.flops, sums.count),
            .per_second = amount_per_second(sums.flops, ns),
            .recomputed_per_step = mean_of(sums.recomputed_flops, sums.count),
            .optimizer_per_step = mean_of(sums.optimizer_flops, sums.count),
            .model_per_step = mean_of(model_flops, sums.count),
            .model_per_second = amount_per_second(model_flops, ns),
            .unmasked_per_second = amount_per_second(model_flops - sums.masked_flops, ns),
            .peak_per_second = efficiency->peak_per_second,
        };
}

struct efficiency efficiency_of(const struct profile *profile)
{
    struct costs costs = costs_of(profile);
    struct efficiency efficiency = {
        .lack = !costs.rows    ? EFFICIENCY_LACKS_SHAPES
                : !costs.steps ? EFFICIENCY_LACKS_STEPS
                               : EFFICIENCY_IS_KNOWN,
        .exact = unknown_rates,
        .at_least = unknown_rates,
        .step_ns = NONE,
        .precision = precision_name(costs.precision),
        .has_given_peak = profile->given_peaks.flops_per_second > 0,
        .gpu_ns = NONE,
        .covered_ns = NONE,
        .uncounted_ns = NONE,
    };
    add_coverage(&efficiency, &costs);
    efficiency.peak_per_second = add_devices(&efficiency, &costs);
    if (!efficiency.lack)
        add_rates(&efficiency, costs.profile);
    costs_free(&costs);
    return efficiency;
}
