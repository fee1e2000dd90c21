#include "profile/step_times.h"

#include "profile/base/statistics.h"

int64_t pauses_in(const struct profile *profile, int64_t start, int64_t end)
{
    const struct stall *stalls = profile->stalls;
    int64_t ns = 0;
    for (int64_t i = bisect(before, arrlen(stalls), stalls[before].start < start);
         i < arrlen(stalls) && stalls[i].start < end; i++)
        ns += stalls[i].is_pause ? stalls[i].ns : 0;
    return ns;
}

int64_t step_time(const struct profile *profile, const struct step *step)
{
    return step->ends_at - step->starts_at - pauses_in(profile, step->starts_at, step->ends_at);
}

enum time_quality step_time_quality(const struct step *step)
{
    return step->step_class == CLASS_WARM_UP ? TIME_WITH_SET_UP
           : step->has_unknown_time          ? TIME_GUESSED
                                             : TIME_EXACT;
}

enum time_quality best_time_quality(const struct profile *profile)
{
    enum time_quality best = TIME_NONE;
    for (int64_t i = 0; i < arrlen(profile->steps) && best != TIME_EXACT; i++)
        best = MIN(best, step_time_quality(&profile->steps[i]));
    return profile->recording.lacks_times ? TIME_NONE : best;
}

bool step_may_be_slowest(const struct profile *profile, const struct step *step)
{
    return step->step_class != CLASS_WARM_UP &&
           (!step->has_unknown_time || step == profile->steps || !step[-1].lacks_kernels);
}

int64_t *timed_steps(const struct profile *profile)
{
    enum time_quality best = best_time_quality(profile);
    int64_t *times = NULL;
    array_for_each (step, profile->steps) {
        if (step_time_quality(step) == best)
            arrput(times, step_time(profile, step));
    }
    return times;
}

bool died_in_set_up(const struct profile *profile)
{
    return process_has_failed(&profile->process) && profile->process.framework &&
           (!profile->steps || arrlast(profile->steps).rule == RULE_WINDOWS);
}

static void add_averages(struct run_times *run, const struct profile *profile)
{
    const struct step *steps = died_in_set_up(profile) ? NULL : profile->steps;
    array_for_each (step, steps) {
        int64_t ns = step_time(profile, step);
        bool is_timed = step_time_quality(step) == run->quality;
        if (ns > run->slowest_ns && run->quality != TIME_NONE &&
            (is_timed || step_may_be_slowest(profile, step))) {
            run->slowest_ns = ns;
            run->slowest_step = step->number;
        }
        run->timed_steps += is_timed;
        run->timed_ns += is_timed ? ns : 0;
        run->recording_cost_ns += is_timed ? step->cost_ns : 0;
    }
    if (!run->timed_steps) {
        run->timed_ns = run->length_ns;
        run->recording_cost_ns = profile->recording.cost_ns;
        return;
    }
    int64_t *times = timed_steps(profile);
    run->median_ns = median_of(times);
    run->mean_ns = run->timed_ns / run->timed_steps;
    arrfree(times);
}

static void add_to_phase(struct phase_time *phase, int64_t ns)
{
    phase->ns += ns;
    phase->count++;
}

/* What lies between rows is set-up before the first step, and unrecorded after it. */
static void add_phases(struct run_times *run, const struct profile *profile)
{
    int64_t start = profile->process.first_time, end = start + run->length_ns;
    int64_t first_step = profile->steps ? profile->steps->starts_at : end;
    int64_t last_step = profile->steps ? arrlast(profile->steps).ends_at : end;
    int64_t last_row = last_step;
    int64_t set_up = first_step - start - pauses_in(profile, start, first_step);
    struct phase_time *whole = run->phases, *loop = run->loop.phases;
    array_for_each (step, profile->steps)
        add_to_phase(&whole[step->step_class == CLASS_WARM_UP ? PHASE_SET_UP : PHASE_STEPS],
                     step_time(profile, step));
    array_for_each (interlude, profile->interludes) {
        int64_t ns = step_time(profile, interlude);
        enum run_phase phase =
            interlude->interlude == INTERLUDE_SAVE ? PHASE_SAVES : PHASE_EVALUATIONS;
        add_to_phase(&whole[phase], ns);
        if (interlude->starts_at > first_step && interlude->starts_at < last_step)
            add_to_phase(&loop[phase], ns);
        set_up -= interlude->starts_at < first_step ? ns : 0;
        last_row = MAX(last_row, interlude->ends_at);
    }
    array_for_each (stall, profile->stalls) {
        if (!stall->is_pause)
            continue;
        add_to_phase(&whole[PHASE_PAUSES], stall->ns);
        if (!stall->waits_for_user && stall->step > 0)
            add_to_phase(&loop[PHASE_PAUSES], stall->ns);
    }
    loop[PHASE_STEPS] = whole[PHASE_STEPS];
    run->loop.ns = loop[PHASE_STEPS].ns + loop[PHASE_EVALUATIONS].ns + loop[PHASE_SAVES].ns;
    run->phases[PHASE_SET_UP].ns +=
        set_up - (profile->steps ? 0 : profile->recording.unrecorded_ns);
    run->phases[PHASE_AFTER_STEPS].ns = MAX(end - last_row - pauses_in(profile, last_row, end), 0);
    int64_t rest = run->length_ns;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        rest -= run->phases[phase].ns;
    run->phases[PHASE_UNRECORDED].ns = MAX(rest, 0);
}

struct run_times run_times_of(const struct profile *profile)
{
    struct run_times run = {.steps = arrlen(profile->steps),
                            .quality = best_time_quality(profile),
                            .median_ns = NONE,
                            .mean_ns = NONE,
                            .slowest_ns = NONE,
                            .slowest_step = NONE,
                            .length_ns =
                                profile->recording.lacks_times ? NONE : profile_length(profile)};
    add_averages(&run, profile);
    if (run.length_ns != NONE)
        add_phases(&run, profile);
    return run;
}
