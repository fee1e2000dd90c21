#include "profile/model/step_times.h"

#include "profile/model/own_cost.h"
#include "profile/model/row_files.h"
#include "profile/model/step_bins.h"

#include <math.h>

enum {
    COUNTERS = 1 << 16, /* in each pass of the search for a median */
    /* Steps without ops speak for the run if there are so many, and few among them have ops. */
    FEWEST_STEPS_WITHOUT_OPS = 20,
    LEAST_PERCENT_WITHOUT_OPS = 60,
    LAST_WARM_UP_STEP = 5,
    USUAL_COST_FRACTION = 4,  /* of a step */
    OTHER_PHASE_FRACTION = 4, /* of a step, by which a GPU's work then differs */
};

struct slowest_step slowest_in_row(const struct profile *profile, const struct step *step)
{
    return step->merged_count ? (struct slowest_step){step->slowest_number, step->slowest_ns}
                              : (struct slowest_step){step->number, step_time(profile, step)};
}

static enum time_quality best_time_quality(const struct profile *profile)
{
    enum time_quality best = TIME_NONE;
    for (int64_t i = 0; i < arrlen(profile->steps) && best != TIME_EXACT; i++)
        best = MIN(best, step_time_quality(&profile->steps[i]));
    return profile->recording.lacks_times ? TIME_NONE : best;
}

static bool is_compared(const struct step *step, enum time_quality quality)
{
    return step_time_quality(step) == quality &&
           MAX(step->number, step->last_number) > LAST_WARM_UP_STEP;
}

/* Ops are recorded in more steps where they cost little, as where the GPU is busy or steps are
 * slow. If the steps with ops are more than the others plus their cost, they have a stall or are of
 * another phase of the job. Leaving them out would then hide more than their cost would add. */
static bool ops_add_only_their_cost(const struct profile *profile, enum time_quality quality)
{
    double ns[2] = {0}, steps[2] = {0};
    array_for_each (step, profile->steps) {
        if (!is_compared(step, quality))
            continue;
        ns[!step->lacks_ops] += (double)step_time(profile, step);
        steps[!step->lacks_ops] += (double)step_weight(step);
    }
    struct own_cost cost = own_cost_of(profile);
    double without = ns[false] / MAX(steps[false], 1), usual = without / USUAL_COST_FRACTION;
    double expected = own_cost_stands_out(&cost) ? (double)cost.per_step_ns : usual;
    double excess = fabs(ns[true] - (without + expected) * steps[true]);
    /* A hundredth of the run changes no finding. */
    return excess <= MAX((expected + usual / 2) * steps[true], (ns[false] + ns[true]) / 100);
}

/* Ops do not change how long a GPU works. If that differs, the two kinds of step are of different
 * phases of the job, though they take equally long. */
static bool gpus_work_alike(const struct profile *profile, enum time_quality quality)
{
    double busy_ns[2] = {0}, device_ns[2] = {0}, steps[2] = {0};
    array_for_each (step, profile->steps) {
        if (!is_compared(step, quality))
            continue;
        step_for_each_device (device, profile, step) {
            int64_t busy = time_busy(device->parts);
            busy_ns[!step->lacks_ops] += (double)busy;
            device_ns[!step->lacks_ops] += (double)(busy + time_idle(device->parts));
        }
        steps[!step->lacks_ops] += (double)step_weight(step);
    }
    double excess = fabs(busy_ns[true] - busy_ns[false] / MAX(steps[false], 1) * steps[true]);
    return excess <=
           MAX(device_ns[true] / OTHER_PHASE_FRACTION, (device_ns[false] + device_ns[true]) / 100);
}

static bool has_cheaper_steps(const struct profile *profile, enum time_quality quality)
{
    int64_t without = 0, with = 0;
    array_for_each (step, profile->steps) {
        if (step_time_quality(step) == quality && (without || step->lacks_ops))
            *(step->lacks_ops ? &without : &with) += step_weight(step);
    }
    return profile->recording.has_glances && without >= FEWEST_STEPS_WITHOUT_OPS &&
           (double)without * 100 >= (double)(without + with) * LEAST_PERCENT_WITHOUT_OPS &&
           ops_add_only_their_cost(profile, quality) && gpus_work_alike(profile, quality);
}

struct timed_set timed_set_of(const struct profile *profile)
{
    enum time_quality quality = best_time_quality(profile);
    return (struct timed_set){quality, has_cheaper_steps(profile, quality)};
}

bool step_may_be_slowest(const struct step *step)
{
    return step->step_class != CLASS_WARM_UP &&
           (!step->has_unknown_time || !step->follows_missing_kernels);
}

struct sample *timed_steps(const struct profile *profile)
{
    struct timed_set set = timed_set_of(profile);
    struct sample *times = NULL;
    for (int lacks_ops = set.is_without_ops; lacks_ops <= 1; lacks_ops++)
        step_bins_append(&times, profile,
                         (struct bin_series){BIN_STEP_TIME, set.quality, lacks_ops});
    array_for_each (step, profile->steps) {
        if (timed_set_has(set, step) && !step->merged_count)
            arrput(times, ((struct sample){step_time(profile, step), 1}));
    }
    return times;
}

/* Finds the step time at one place in sorted order. Each pass over the rows narrows its range. */
struct search {
    int64_t place;
    int64_t low, width; /* the range has COUNTERS parts of this width */
    int64_t below, counts[COUNTERS];
};

static void count_time(struct search *search, int64_t ns)
{
    if (ns < search->low)
        search->below++;
    else if ((ns - search->low) / search->width < COUNTERS)
        search->counts[(ns - search->low) / search->width]++;
}

static void count_times(const struct profile *profile, const struct step *rows, int64_t from_serial,
                        struct timed_set set, struct search searches[2])
{
    array_for_each (row, rows) {
        if (row->non_step || row->serial < from_serial || !timed_set_has(set, row))
            continue;
        int64_t ns = step_time(profile, row);
        count_time(&searches[0], ns);
        count_time(&searches[1], ns);
    }
}

/* Returns false if some rows are gone. */
static bool count_all_times(const struct profile *profile, struct search searches[2])
{
    struct timed_set set = timed_set_of(profile);
    int64_t serial = 0;
    array_for_each (block, profile->row_blocks) {
        const struct step *rows =
            block->first_serial == serial ? row_files_read(profile, block, ROWS_ALONE) : NULL;
        if (!rows)
            return false;
        count_times(profile, rows, 0, set, searches);
        serial += block->count;
    }
    count_times(profile, profile->steps, serial, set, searches);
    return serial == profile->merging.until;
}

/* Returns false if the time was not in the range. Once `width` is 0, `low` is that time. */
static bool narrow(struct search *search)
{
    int64_t rest = search->place - search->below, part = 0;
    if (rest < 0)
        return false;
    while (part < COUNTERS && (rest -= search->counts[part]) >= 0)
        part++;
    search->low += part * search->width;
    search->width = search->width > 1 ? (search->width - 1) / COUNTERS + 1 : 0;
    search->below = 0;
    memset(search->counts, 0, sizeof(search->counts));
    return part < COUNTERS;
}

void step_times_settle_median(struct profile *profile)
{
    if (!profile->merging.until || profile->merging.median_ns)
        return;
    struct sample *times = timed_steps(profile);
    int64_t count = samples_count(times);
    /* The higher of the two middle times sets the width for both, so that they end together. */
    int64_t reach = samples_value_at(times, count / 2) / (BIN_ERROR_FRACTION / 2) + 1;
    struct search *searches = must_calloc(2, sizeof(*searches));
    for (int i = 0; i < 2; i++) {
        searches[i].place = (count - 1 + i) / 2;
        searches[i].low = samples_value_at(times, searches[i].place) - reach;
        searches[i].width = 2 * reach / COUNTERS + 1;
    }
    bool is_found = count > 0 && reach > 0;
    while (is_found && searches->width)
        is_found =
            count_all_times(profile, searches) && narrow(&searches[0]) && narrow(&searches[1]);
    if (is_found)
        profile->merging.median_ns = searches[0].low + (searches[1].low - searches[0].low) / 2;
    row_files_release(profile);
    free(searches);
    arrfree(times);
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
        bool is_timed = timed_set_has(run->set, step);
        struct slowest_step slowest = slowest_in_row(profile, step);
        if (slowest.ns > run->slowest_ns && run->set.quality != TIME_NONE &&
            (step_time_quality(step) == run->set.quality || step_may_be_slowest(step))) {
            run->slowest_ns = slowest.ns;
            run->slowest_step = slowest.number;
        }
        run->timed_steps += is_timed ? step_weight(step) : 0;
        run->timed_ns += is_timed ? step_time(profile, step) : 0;
    }
    if (!run->timed_steps) {
        run->timed_ns = run->length_ns;
        return;
    }
    struct sample *times = timed_steps(profile);
    run->has_exact_median = !profile->merging.until || profile->merging.median_ns;
    run->median_ns =
        profile->merging.median_ns ? profile->merging.median_ns : samples_median(times);
    run->mean_ns = run->timed_ns / run->timed_steps;
    arrfree(times);
}

static void add_to_phase(struct phase_time *phase, int64_t ns, int64_t count)
{
    phase->ns += ns;
    phase->count += count;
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
                     step_time(profile, step), step_weight(step));
    array_for_each (non_step, profile->non_steps) {
        int64_t ns = step_time(profile, non_step);
        enum run_phase phase =
            non_step->non_step == NON_STEP_SAVE ? PHASE_SAVES : PHASE_EVALUATIONS;
        add_to_phase(&whole[phase], ns, step_weight(non_step));
        if (non_step->starts_at > first_step && non_step->starts_at < last_step)
            add_to_phase(&loop[phase], ns, step_weight(non_step));
        set_up -= non_step->starts_at < first_step ? ns : 0;
        last_row = MAX(last_row, non_step->ends_at);
    }
    array_for_each (stall, profile->stalls) {
        if (!stall->is_pause)
            continue;
        add_to_phase(&whole[PHASE_PAUSES], stall->ns, 1);
        if (!stall->waits_for_user && stall->step > 0)
            add_to_phase(&loop[PHASE_PAUSES], stall->ns, 1);
    }
    loop[PHASE_STEPS] = whole[PHASE_STEPS];
    run->loop.ns = loop[PHASE_STEPS].ns + loop[PHASE_EVALUATIONS].ns + loop[PHASE_SAVES].ns;
    whole[PHASE_SET_UP].ns += set_up - (profile->steps ? 0 : profile->recording.unrecorded_ns);
    whole[PHASE_AFTER_STEPS].ns = MAX(end - last_row - pauses_in(profile, last_row, end), 0);
    int64_t rest = run->length_ns;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        rest -= whole[phase].ns;
    whole[PHASE_UNRECORDED].ns = MAX(rest, 0);
}

struct run_times run_times_of(const struct profile *profile)
{
    struct run_times run = {.steps = profile_step_count(profile),
                            .set = timed_set_of(profile),
                            .median_ns = NONE,
                            .has_exact_median = NONE,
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
