#include "profile/analysis/recent.h"

#include "profile/analysis/memory.h"
#include "profile/analysis/rankings.h"
#include "profile/analysis/step_figures.h"

#define RECENT_NS INT64_C(2000000000)
#define STALLED_NS INT64_C(2000000000)

enum {
    FEWEST_RECENT_STEPS = 5
};

static struct recent_figures figures_on(const struct profile *profile, int64_t device)
{
    struct memory memory = memory_of_device(profile, device);
    struct recent_figures recent = {profile->process.rank,
                                    profile->process.pid,
                                    device,
                                    arrlen(profile->steps) ? arrlast(profile->steps).number : NONE,
                                    .allocated = memory.last_allocated,
                                    .reserved = memory.last_reserved,
                                    .peak_allocated = memory.peak_allocated};
    profile = profile_with_steps(profile);
    enum time_quality quality = timed_set_of(profile).quality;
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
        int64_t split_ns = step_split_time(step, &row);
        recent.busy_ns += split_ns ? time_busy(row.parts) : 0;
        recent.of_ns += split_ns;
        recent.split_steps += split_ns ? step_weight(step) : 0;
        for (int category = 0; split_ns && category < CATEGORY_COUNT; category++)
            recent.categories[category] += row.categories[category];
    }
    recent.step_ns = steps ? ns / steps : NONE;
    if (!recent.of_ns)
        recent.busy_ns = recent.of_ns = NONE;
    return recent;
}

struct recent_figures *recent_figures_of(const struct profile *profile)
{
    struct recent_figures *rows = NULL;
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices)
        arrput(rows, figures_on(profile, *device));
    arrfree(devices);
    return rows;
}

const struct detail *recent_kept_step(const struct profile *profile)
{
    const struct detail *latest = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (step && (!latest || step->step_class <= profile_step_of(profile, latest)->step_class))
            latest = detail;
    }
    return latest;
}

bool recent_is_stalled(const struct profile *profile)
{
    int64_t last_end =
        arrlen(profile->steps) ? arrlast(profile->steps).end : profile->process.first_time;
    return profile->process.ending != ENDING_RUNNING ||
           profile->recording.seen_until - last_end > STALLED_NS;
}
