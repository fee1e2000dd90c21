#include "profile/analysis/live_figures.h"

#include "profile/model/step_times.h"

/* Until a job shows a loop, it is cut into windows of 1 s. A chart would take those for steps. */
static bool has_real_steps(const struct profile *profile)
{
    return arrlen(profile->steps) && arrlast(profile->steps).rule != RULE_WINDOWS;
}

static void add_present(struct live_figures *figures, const struct profile *profile, int64_t now)
{
    struct efficiency efficiency = efficiency_of(profile);
    figures->exact = efficiency.exact;
    figures->at_least = efficiency.at_least;
    struct recent_figures *rows = recent_figures_of(profile);
    if (has_real_steps(profile)) {
        int64_t age = now - arrlast(profile->steps).end;
        figures->last_step_at = figures->updated_at - age;
        figures->last_step_age_ns = MAX(age, 0);
        figures->step_ns = rows->step_ns;
        figures->median_step_ns = run_times_of(profile).median_ns;
    } else {
        array_for_each (row, rows)
            row->split_steps = 0;
    }
    figures->device_count = MIN(arrlen(rows), LIVE_MOST_DEVICES);
    memcpy(figures->devices, rows, figures->device_count * sizeof(*rows));
    arrfree(rows);
}

void live_figures_of(struct live_figures *figures, const struct profile *profile, int64_t now,
                     int64_t wall_now)
{
    const struct process *process = &profile->process;
    const struct flop_rates unknown = {NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE};
    bool has_ended = process->ending == ENDING_EXITED || process->ending == ENDING_CUT_OFF;
    bool is_recording = process->ending == ENDING_RUNNING;
    *figures = (struct live_figures){
        .rank = process->rank,
        .pid = process->pid,
        .is_simulated = profile_is_simulated(profile),
        .is_recording = is_recording,
        .has_ended = has_ended || is_recording ? has_ended : NONE,
        .has_failed = has_ended ? process_has_failed(process) : NONE,
        .steps = has_real_steps(profile) ? profile_step_count(profile) : 0,
        .started_at = process->first_time ? wall_now - (now - process->first_time) : NONE,
        .updated_at = wall_now,
        .last_step_at = NONE,
        .last_step_age_ns = NONE,
        .step_ns = NONE,
        .median_step_ns = NONE,
        .exact = unknown,
        .at_least = unknown,
        .loss_count = MIN(arrlen(profile->losses), LIVE_MOST_LOSSES),
    };
    for (int64_t i = 0; i < figures->loss_count; i++) {
        const char *cause = profile_text(profile, profile->losses[i].cause);
        memcpy(figures->losses[i].cause, cause, strnlen(cause, LIVE_LONGEST_CAUSE));
        figures->losses[i].count = profile->losses[i].count;
    }
    if (is_recording)
        add_present(figures, profile, now);
}
