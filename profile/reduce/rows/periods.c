#include "profile/reduce/rows/periods.h"

#include "profile/reduce/rows/merging.h"

static struct period_device *period_device(struct period *period, int64_t device)
{
    return array_find_or_add(
        entry, period->devices, entry->row.device == device,
        (struct period_device){
            .row = {device, .peak_allocated = NONE, .peak_reserved = NONE, .peak_driver = NONE}});
}

static void add_launched(struct period *period, const struct detail *detail,
                         int64_t launched_before)
{
    array_for_each (work, detail->work) {
        if (work->call == NONE || detail->calls[work->call].start >= launched_before)
            continue;
        struct period_device *device = period_device(period, work->device);
        step_device_cover(&device->row, work->start, work->end);
        device->row.events++;
        intervals_add(&device->busy, work->start, work->end);
        period->row.device_events++;
        period->row.device_sum_ns += work->end - work->start;
        if (work->kind != TAPE_KERNEL) {
            period->row.copy_events++;
            period->row.copy_sum_ns += work->end - work->start;
        }
    }
}

static void raise_peaks(struct period *period, int64_t device, int64_t level, int64_t allocated,
                        int64_t reserved)
{
    struct step_device *row = &period_device(period, device)->row;
    int64_t *peak = level == LEVEL_DRIVER ? &row->peak_driver : &row->peak_allocated;
    *peak = MAX(*peak, allocated);
    row->peak_reserved = MAX(row->peak_reserved, reserved);
}

static void add_peaks(struct period *period, const struct detail *detail)
{
    array_for_each (holding, detail->holdings) {
        if (holding->node == NONE)
            raise_peaks(period, holding->device, holding->level, holding->bytes, holding->reserved);
    }
    array_for_each (block, detail->blocks)
        raise_peaks(period, block->device, block->level, block->allocated, block->reserved);
}

static void add_slice(struct periods *periods, struct time_sweep *sweep, const struct slice *slice)
{
    struct period *period = &periods->period;
    const struct detail *detail = &slice->detail;
    if (!period->slices++)
        period->row.start = detail->header.start;
    if (!periods->ends.last.time)
        periods->ends.last.time = detail->header.start;
    period->row.lacks_kernels |= slice_lacks_kernels(slice, sweep->profile);
    period->row.lacks_ops |= slice->lacks_ops;
    period->with_ops_ns += slice->with_ops_ns;
    period->at_random_ns += slice->at_random_ns;
    array_for_each (collection, detail->collections)
        collection_sums_count(&period->row.collections, collection);
    period->spans += arrlen(detail->spans);
    /* An import is in memory anyway, and its work may start any time before its slice. */
    for (int64_t i = 0; profile_input(sweep->profile)->is_streamed && i < arrlen(period->devices);
         i++)
        intervals_settle(&period->devices[i].busy, detail->header.start - SETTLED_NS);
    add_launched(period, detail, INT64_MAX);
    add_peaks(period, detail);
    step_ends_add(&periods->ends, sweep->names, slice);
    time_sweep_add_devices(sweep, slice, periods->ends.last.time);
}

static void clear_period(struct period *period)
{
    array_for_each (device, period->devices)
        intervals_free(&device->busy);
    arrfree(period->devices);
    *period = (struct period){0};
}

static void absorb(struct period *period, const struct profile *profile, const struct step *step)
{
    struct step *row = &period->row;
    row->start = MIN(row->start, step->start);
    row->starts_at = MIN(row->starts_at, step->starts_at);
    step_add_amounts(row, step);
    row->lacks_kernels |= step->lacks_kernels;
    row->lacks_ops |= step->lacks_ops;
    step_for_each_device (device, profile, step)
        merging_add_device(&period_device(period, device->device)->row, device);
}

/* The rows so far become the start of the period in hand. An evaluation does not take the first,
 * which has the set-up. */
static void retract_rows(struct period *period, struct time_sweep *sweep, bool is_step)
{
    struct profile *profile = sweep->profile;
    for (int64_t i = !is_step; i < arrlen(profile->steps); i++)
        absorb(period, profile, &profile->steps[i]);
    array_for_each (non_step, profile->non_steps)
        absorb(period, profile, non_step);
    merging_drop_rows(profile);
    time_sweep_forget_periods(sweep);
    if (period->row.starts_at > sweep->swept_until)
        time_sweep_add_period(sweep, (struct open_period){period->row.starts_at, .row = NONE});
}

/* Whether the next step after the oldest slice has that number, and begins within `ns`. */
static bool is_followed_by(const struct slices *slices, int64_t number, int64_t ns)
{
    for (int64_t i = 1; i < slices_count(slices); i++) {
        const struct slice *next = slices_at(slices, i);
        if (next->cut.is_step)
            return next->cut.number == number &&
                   next->detail.header.start - slices_at(slices, 0)->detail.header.start <= ns;
    }
    return false;
}

/* The moment between two ProfilerStep ranges belongs to the second. A longer time, or a jump in
 * their numbers, lies between two windows of profiling. */
static bool joins_next_step(const struct profile *profile, const struct slices *slices)
{
    const struct step *last = arrlen(profile->steps) ? &arrlast(profile->steps) : NULL;
    return last && last->rule == RULE_PROFILER_STEP && last->number < INT64_MAX &&
           !slices_at(slices, 0)->has_gap &&
           is_followed_by(slices, last->number + 1,
                          !profile_input(profile)->starts_with_job ? last->ends_at - last->starts_at
                                                                   : INT64_MAX);
}

/* A profiler that stops inside a step still closes its range. That step is the last of its window,
 * and both shorter and clearly smaller than those before it. */
static bool is_cut_by_trace(struct periods *periods, const struct profile *profile,
                            const struct slices *slices)
{
    const struct step *row = &periods->period.row;
    if (profile_input(profile)->starts_with_job || row->rule != RULE_PROFILER_STEP ||
        !row->number || profile_input(profile)->has_session_steps)
        return false;
    int64_t size = periods->period.spans + row->device_events;
    int64_t margin = MAX(periods->most_size - periods->least_size,
                         periods->least_size / (arrlen(profile->steps) > 1 ? 10 : 3));
    if (arrlen(profile->steps) &&
        size < periods->least_size - MIN(margin, periods->least_size / 2) &&
        row->end - row->start < arrlast(profile->steps).end - arrlast(profile->steps).start &&
        (row->number == INT64_MAX || !is_followed_by(slices, row->number + 1, INT64_MAX)))
        return true;
    periods->least_size = periods->most_size ? MIN(periods->least_size, size) : size;
    periods->most_size = MAX(periods->most_size, size);
    return false;
}

static void set_times(struct periods *periods, struct time_sweep *sweep,
                      const struct slices *slices)
{
    const struct slice *last = slices_at(slices, 0);
    const struct process *process = &sweep->profile->process;
    struct step *row = &periods->period.row;
    struct last_end before = periods->ends.last;
    row->starts_at = before.time;
    row->ends_at = step_ends_close(&periods->ends, row->end, row->lacks_kernels, last->cut.is_step);
    if (!process_input(process)->starts_with_job && row->rule == RULE_PROFILER_STEP &&
        !periods->is_in_window) {
        int64_t backlog = step_ends_backlog(&periods->ends, &last->detail);
        row->starts_at = MAX(row->starts_at, MIN(backlog, row->ends_at));
        before.is_unknown = false;
        if (row->starts_at > before.time)
            time_sweep_add_period(sweep, (struct open_period){row->starts_at, .row = NONE});
    }
    periods->is_in_window = true;
    int64_t off_from = profile_kernels_off_from(sweep->profile);
    bool has_only_marks = off_from && off_from <= row->start;
    row->has_unknown_time = !has_only_marks && (before.is_unknown || row->lacks_kernels);
    row->has_unknown_time |= last->cut.is_step && is_cut_by_trace(periods, sweep->profile, slices);
}

static enum step_class class_of(const struct step *row)
{
    return row->non_step                                 ? CLASS_OUTSIDE
           : row->number == 0                            ? CLASS_WARM_UP
           : row->lacks_ops                              ? CLASS_NO_OPS
           : row->lacks_kernels || row->has_unknown_time ? CLASS_NO_KERNELS
                                                         : CLASS_STEADY;
}

/* Ops are switched just before or after a cut, so a step may have a moment of its neighbour's. */
static enum step_trial trial_of(const struct period *period)
{
    enum {
        MOMENTS_PER_STEP = 10
    };
    const struct step *row = &period->row;
    int64_t moment = (row->end - row->start) / MOMENTS_PER_STEP;
    if (row->non_step || period->at_random_ns <= row->end - row->start - moment)
        return TRIAL_NONE;
    return !row->lacks_ops                 ? TRIAL_WITH_OPS
           : period->with_ops_ns <= moment ? TRIAL_WITHOUT_OPS
                                           : TRIAL_NONE;
}

static void add_device_rows(struct period *period, struct time_sweep *sweep)
{
    struct profile *profile = sweep->profile;
    array_for_each (device, sweep->devices)
        period_device(period, device->device);
    period->row.first_device = arrlen(profile->step_devices);
    period->row.device_count = arrlen(period->devices);
    array_sort(period->devices, compare_int64); /* by device */
    array_for_each (device, period->devices) {
        device->row.busy_ns += intervals_length(&device->busy);
        arrput(profile->step_devices, device->row);
    }
}

static struct step *add_row(struct periods *periods, struct time_sweep *sweep,
                            const struct slices *slices)
{
    struct profile *profile = sweep->profile;
    struct period *period = &periods->period;
    struct slice *last = slices_at(slices, 0);
    /* Where two ProfilerStep ranges overlap, both own what is launched there. */
    for (int64_t i = 1;
         i < slices_count(slices) && slices_at(slices, i)->detail.header.start < last->cut.step_end;
         i++)
        add_launched(period, &slices_at(slices, i)->detail, last->cut.step_end);

    struct step *row = &period->row;
    row->number = last->cut.number;
    row->end = last->cut.step_end;
    row->rule = last->cut.rule;
    row->non_step = last->cut.non_step;
    set_times(periods, sweep, slices);
    if (last->cut.retracts_steps)
        retract_rows(period, sweep, last->cut.is_step);
    row->step_class = class_of(row);
    row->trial = trial_of(period);
    row->serial = merging_next_serial(profile);
    row->follows_missing_kernels = profile->steps && arrlast(profile->steps).lacks_kernels;
    add_device_rows(period, sweep);
    struct step **rows = row->non_step ? &profile->non_steps : &profile->steps;
    time_sweep_add_period(sweep,
                          (struct open_period){row->ends_at, arrlen(*rows), row->non_step != 0});
    last->detail.header.row = row->non_step ? NONE : arrlen(*rows);
    arrput(*rows, *row);
    return &arrlast(*rows);
}

/* Adds a period that has no row, such as set-up. The very last lasts until all work has ended. */
static void add_other_period(struct periods *periods, struct time_sweep *sweep,
                             const struct slices *slices)
{
    const struct slice *last = slices_at(slices, 0);
    bool lacks_kernels = periods->period.row.lacks_kernels;
    if (joins_next_step(sweep->profile, slices)) {
        periods->ends.last.is_unknown |= lacks_kernels;
        return;
    }
    if (last->cut.retracts_steps)
        retract_rows(&periods->period, sweep, false);
    int64_t mark = last->detail.header.end;
    for (int64_t i = 0; !last->cut.time && i < arrlen(last->detail.work); i++)
        mark = MAX(mark, last->detail.work[i].end);
    int64_t end = step_ends_close(&periods->ends, mark, lacks_kernels, false);
    time_sweep_add_period(sweep, (struct open_period){end, .row = NONE});
    periods->is_in_window = false;
}

enum step_class periods_add_oldest(struct periods *periods, struct time_sweep *sweep,
                                   const struct slices *slices, int64_t host_ns)
{
    struct slice *slice = slices_at(slices, 0);
    struct step *row = NULL;
    add_slice(periods, sweep, slice);
    periods->period.row.host_ns = host_ns;
    if (slice->cut.is_step || slice->cut.non_step)
        row = add_row(periods, sweep, slices);
    else if (slice->ends_period)
        add_other_period(periods, sweep, slices);
    bool is_last = slice->ends_period && !slice->cut.time;
    (row ? row : &periods->period.row)->input_ns +=
        time_sweep_add_oldest(sweep, slices, is_last ? periods->ends.last.time : 0);
    if (slice->ends_period) {
        slice->detail.header.is_partial = periods->period.slices > 1;
        clear_period(&periods->period);
    }
    return row ? (enum step_class)row->step_class : CLASS_OUTSIDE;
}

void periods_restore(struct periods *periods, struct time_sweep *sweep,
                     const struct state_row *rows)
{
    array_for_each (row, rows)
        step_ends_restore(&periods->ends, row);
    /* A version 1 checkpoint has swept only as far as its last step's mark. */
    if (!periods->ends.last.time && arrlen(sweep->profile->steps)) {
        periods->ends.last.time = arrlast(sweep->profile->steps).ends_at;
        time_sweep_add_period(sweep, (struct open_period){periods->ends.last.time, .row = NONE});
    }
}

void periods_free(struct periods *periods)
{
    clear_period(&periods->period);
    step_ends_free(&periods->ends);
}
