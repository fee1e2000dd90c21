#include "profile/analysis/step_figures.h"

#include "profile/analysis/memory.h"
#include "profile/analysis/time_split.h"
#include "profile/model/step_times.h"

#define RECENT_NS INT64_C(2000000000)

enum {
    FEWEST_RECENT_STEPS = 5
};

struct step_figures step_figures_of(const struct profile *profile, const struct step *step)
{
    /* The host's window of an evaluation would have the wait for the steps before it. */
    int64_t start = step->non_step ? step->starts_at : step->start;
    struct step_figures figures = {
        .number = step->number,
        .last_number = step->merged_count ? step->last_number : step->number,
        .count = step_weight(step),
        .start_ns = start,
        .wall_ns = (step->non_step ? step->ends_at : step->end) - start,
        .timed_from_ns = step->starts_at,
        .step_ns = step_time(profile, step),
        .pause_ns = step_pauses(profile, step),
        .host_op_ns = step->lacks_ops ? NONE : step->host_ns,
        .device_events = step->device_events,
        .device_sum_ns = step->device_sum_ns,
        .is_exact = !step->has_unknown_time,
        .lacks_kernels = step->lacks_kernels,
        .lacks_ops = step->lacks_ops,
        .slowest_ns = slowest_in_row(profile, step).ns,
        .slowest_number = slowest_in_row(profile, step).number,
    };
    if (step->merged_count)
        figures.wall_ns = step->non_step ? step->sum_ns : step->window_sum_ns;
    /* The host had launched it all before the step before ended, and its kernels are missing. */
    if (!figures.step_ns && step->has_unknown_time)
        figures.step_ns = NONE;
    if (profile->recording.lacks_times)
        figures.start_ns = figures.wall_ns = figures.timed_from_ns = figures.step_ns =
            figures.pause_ns = figures.host_op_ns = NONE;
    return figures;
}

struct recent_figures recent_figures_of(const struct profile *profile, int64_t device)
{
    struct memory memory = memory_of_device(profile, device);
    struct recent_figures recent = {
        device, arrlen(profile->steps) ? arrlast(profile->steps).number : NONE,
        .allocated = memory.last_allocated, .reserved = memory.last_reserved,
        .peak_allocated = memory.peak_allocated};
    profile = profile_with_steps(profile);
    enum time_quality quality = best_time_quality(profile);
    int64_t steps = 0, ns = 0;
    for (int64_t i = arrlen(profile->steps) - 1;
         i >= 0 && (steps < FEWEST_RECENT_STEPS || ns < RECENT_NS); i--) {
        const struct step *step = &profile->steps[i];
        /* A merged row may reach back for hours. */
        if (step->merged_count && steps)
            break;
        if (step_time_quality(step) != quality)
            continue;
        steps += step_weight(step);
        ns += step_time(profile, step);
        struct step_device row = profile_step_device(profile, step, device);
        if (!time_step_has_split(step, &row))
            continue;
        recent.busy_ns += time_busy(row.parts);
        recent.of_ns += time_busy(row.parts) + time_idle(row.parts);
    }
    recent.step_ns = steps ? ns / steps : NONE;
    if (!recent.of_ns)
        recent.busy_ns = recent.of_ns = NONE;
    return recent;
}
