#include "profile/analysis/efficiency/step_samples.h"

#include "profile/base/statistics.h"
#include "profile/model/step_times.h"

#define LIKE_EVENTS_FACTOR 1.1
#define LIKE_TIME_FACTOR 1.25
#define LEAST_UNLIKE_SHARE 0.05

enum {
    STALLED_STEP_FACTOR = 10
};

/* Among so few steps, one that stalled would outweigh the rest. */
static void drop_stalled(struct step_samples *samples)
{
    int64_t *times = NULL, *flops = NULL;
    array_for_each (sample, samples->all) {
        arrput(times, sample->ns);
        arrput(flops, sample->step->flops);
    }
    double longest_ns = (double)median_of(times) * STALLED_STEP_FACTOR;
    double usual_flops = MAX((double)median_of(flops), 1);
    array_keep_if(sample, samples->all,
                  (double)sample->ns <=
                      longest_ns * MAX((double)sample->step->flops / usual_flops, 1));
    arrfree(flops);
    arrfree(times);
}

static int by_kernel_time(const void *a, const void *b)
{
    const struct step_sample *x = a, *y = b;
    return ORDER(x->step->kernel_sum_ns, y->step->kernel_sum_ns) ?: ORDER(x->step, y->step);
}

static int by_step(const void *a, const void *b)
{
    return ORDER(((const struct step_sample *)a)->step, ((const struct step_sample *)b)->step);
}

/* `all` is sorted by kernel time, and is not empty. */
static struct step_sample *nearest(struct step_sample *all, double ns)
{
    int64_t below = bisect(i, arrlen(all), (double)all[i].step->kernel_sum_ns <= ns);
    if (!below || below == arrlen(all))
        return &all[MAX(below - 1, 0)];
    double middle =
        ((double)all[below - 1].step->kernel_sum_ns + (double)all[below].step->kernel_sum_ns) / 2;
    return &all[below - (ns <= middle)];
}

static bool is_within_factor(double value, int64_t other, double factor)
{
    return value <= (double)other * factor && value * factor >= (double)other;
}

/* Copies say nothing of a step's FLOPs, and a thread that prefetches makes them in bursts. Without
 * a GPU, nothing tells the steps apart, and the samples keep equal weights. */
static void weigh(struct step_samples *samples, const struct profile *profile)
{
    array_sort(samples->all, by_kernel_time);
    struct timed_set timed = timed_set_of(profile);
    int64_t steps = 0, unlike = 0, like_timed = 0;
    double like_ns = 0;
    array_for_each (row, profile->steps) {
        if (!arrlen(samples->all) || arrlast(samples->all).step->kernel_sum_ns <= 0 ||
            step_time_quality(row) != TIME_EXACT || row->lacks_kernels)
            continue;
        double weight = (double)step_weight(row),
               ns = ((double)row->device_sum_ns - (double)row->copy_sum_ns) / weight;
        double kernels = ((double)row->device_events - (double)row->copy_events) / weight;
        struct step_sample *sample = nearest(samples->all, ns);
        bool is_like = is_within_factor(ns, sample->step->kernel_sum_ns, LIKE_TIME_FACTOR) ||
                       is_within_factor(kernels, sample->step->kernels, LIKE_EVENTS_FACTOR);
        *(is_like ? &sample->weight : &unlike) += step_weight(row);
        steps += step_weight(row);
        if (is_like && timed_set_has(timed, row)) {
            like_timed += step_weight(row);
            like_ns += (double)step_time(profile, row);
        }
    }
    samples->like_mean_ns = (int64_t)MIN(like_ns / (double)MAX(like_timed, 1), 0x1p62);
    array_for_each (sample, samples->all)
        sample->weight = MAX(sample->weight, 1);
    if (unlike > 1 && (double)unlike >= (double)steps * LEAST_UNLIKE_SHARE)
        samples->unlike_steps = unlike;
    array_sort(samples->all, by_step);
}

struct step_samples step_samples_of(const struct profile *profile)
{
    profile = profile_with_steps(profile);
    struct step_samples samples = {0};
    array_for_each (step, profile->shaped_steps) {
        int64_t pauses_ns = pauses_in(profile, step->starts_at, step->ends_at);
        arrput(samples.all,
               ((struct step_sample){step, .ns = step->ends_at - step->starts_at - pauses_ns}));
    }
    drop_stalled(&samples);
    weigh(&samples, profile);
    return samples;
}
