#include "profile/reduce/time/time_sweep.h"

#include "profile/reduce/host/samples.h"
#include "profile/reduce/time/graph_steps.h"
#include "profile/reduce/time/host_slack.h"
#include "profile/reduce/time/lost_stretches.h"
#include "profile/reduce/time/sampled_place.h"

static struct sweep_device *device_of(struct time_sweep *sweep, int64_t number)
{
    return array_find_or_add(device, sweep->devices, device->device == number,
                             (struct sweep_device){.device = number});
}

static struct queued_work describe(struct time_sweep *sweep, const struct detail *detail,
                                   const struct work *work)
{
    const struct exec *exec = detail_exec(detail, work->exec);
    const struct call *call = work->call == NONE ? NULL : &detail->calls[work->call];
    struct time_place place = {part_of_work(sweep->names, detail, work),
                               is_bulk_pageable(sweep->names, work) ? REASON_PAGEABLE : REASON_NONE,
                               exec->node, .source = exec->source};
    return (struct queued_work){work->device,
                                work->start,
                                work->end,
                                place,
                                call ? call->thread : NONE,
                                call ? call->start : 0,
                                call ? call->end : 0,
                                .may_wait = work->from_device != work->to_device};
}

/* Ties go by every member, so that the order in which records came leaves no trace. */
static int by_start(const void *a, const void *b)
{
    const struct queued_work *x = a, *y = b;
    int order = ORDER(x->start, y->start) ?: ORDER(x->launch_start, y->launch_start);
    return order ?: memcmp(x, y, sizeof(*x));
}

/* Launch order is mostly the order of running, so only a tail of the queue needs sorting. */
static void sort_queue(struct sweep_device *device, int64_t sorted_count)
{
    struct queued_work *queue = device->queue;
    int64_t count = arrlen(device->queue), earliest = INT64_MAX, from = sorted_count;
    bool is_sorted = true;
    for (int64_t i = sorted_count; i < count; i++) {
        earliest = MIN(earliest, queue[i].start);
        is_sorted &= i == device->first || by_start(&queue[i - 1], &queue[i]) <= 0;
    }
    while (!is_sorted && from > device->first && queue[from - 1].start >= earliest)
        from--;
    if (!is_sorted)
        qsort(queue + from, count - from, sizeof(*queue), by_start);
}

/* Queues those of a slice's work on the device that start before `until`. */
static void enqueue(struct time_sweep *sweep, struct sweep_device *device,
                    const struct detail *detail, int64_t until)
{
    int64_t sorted_count = arrlen(device->queue), next_call = 0, last_wait = NONE;
    struct map last_calls = {0}; /* by stream */
    array_for_each (work, detail->work) {
        if (work->device != device->device || work->start >= until)
            continue;
        for (; next_call < work->call; next_call++) {
            if (name_has(sweep->names, detail->calls[next_call].name, NAME_STREAM_WAIT))
                last_wait = next_call;
        }
        arrput(device->queue, describe(sweep, detail, work));
        arrlast(device->queue).may_wait |= last_wait > map_get(&last_calls, work->stream, NONE);
        map_put(&last_calls, work->stream, work->call);
    }
    map_free(&last_calls);
    sort_queue(device, sorted_count);
}

/* A trace's work can seem to precede its launch, and so run in the slice before its own. It is
 * queued again with its own slice, which does no harm to a union. */
static void enqueue_early(struct time_sweep *sweep, struct sweep_device *device,
                          const struct slices *slices, int64_t until)
{
    for (int64_t i = 1; i < slices_count(slices) && slices_at(slices, i)->has_ended &&
                        slices_at(slices, i)->detail.header.start <= until;
         i++)
        enqueue(sweep, device, &slices_at(slices, i)->detail, until);
}

/* Where the sweep is in the oldest slice. It takes one device after another through each window. */
struct cursor {
    struct time_sweep *sweep;
    const struct slices *slices;
    struct slice *slice;
    bool knows_host; /* whether what the host did is known */
    struct sweep_device *device;
    int64_t now;
    struct place_sums *stall; /* the sums of the stall that it is in, or NULL */
    bool waits_for_user;      /* in that stall, so that Python runs only the shell */
};

/* This stands in for the next work of a device that has none queued. */
static const struct queued_work no_work = {
    .start = INT64_MAX, .place.node = ROOT_NODE, .thread = NONE, .launch_start = INT64_MAX};

static void advance(struct cursor *cursor, const struct time_place *place, int64_t until)
{
    lost_stretches_add(&cursor->slice->detail.lost, cursor->device->device, place, cursor->now,
                       until);
    cursor->now = until;
}

static void charge(struct cursor *cursor, const struct time_place *place, int64_t until)
{
    if (until <= cursor->now)
        return;
    place_sums_add(&cursor->sweep->sums, cursor->device->device, place, cursor->now, until);
    if (cursor->stall)
        place_sums_add(cursor->stall, cursor->device->device, place, cursor->now, until);
    advance(cursor, place, until);
}

static void charge_part(struct cursor *cursor, enum time_part part, const struct queued_work *work,
                        int64_t until)
{
    struct time_place place = {part, .node = work->place.node, .source = work->place.source};
    charge(cursor, &place, until);
}

/* Charges the place, or the Python code that was sampled: on the thread that launches next, or else
 * on the one that launched last. */
static void charge_with_samples(struct cursor *cursor, const struct time_place *place,
                                int64_t thread, int64_t until)
{
    int64_t length = until - cursor->now;
    while (cursor->slice->sampled && !cursor->waits_for_user && cursor->now < until) {
        int64_t end = until, device = cursor->device->device;
        const struct sampled_stretch *stretch =
            samples_at(cursor->slice, thread, cursor->now, &end)
                ?: samples_at(cursor->slice, NONE, cursor->now, &end);
        const struct sampled_stretch *synchroniser =
            place->part == PART_SYNC
                ? samples_at(cursor->slice, cursor->device->causes.synchroniser, cursor->now, &end)
                : NULL;
        struct time_place sampled = *place;
        if (!stretch || !sampled_place(cursor->sweep->profile, cursor->slice, stretch, synchroniser,
                                       length, &sampled)) {
            charge(cursor, place, end);
            continue;
        }
        place_sums_add_sampled(&cursor->sweep->sums, device, &sampled, cursor->now, end,
                               stretch->activity);
        if (cursor->stall)
            place_sums_add_sampled(cursor->stall, device, &sampled, cursor->now, end,
                                   stretch->activity);
        advance(cursor, &sampled, end);
    }
    charge(cursor, place, until);
}

static void charge_host(struct cursor *cursor, const struct queued_work *work, int64_t until)
{
    while (cursor->knows_host && cursor->now < until) {
        int64_t end = until;
        struct time_place place = idle_causes_at(&cursor->device->causes, work, cursor->now, &end);
        if (cursor->slice->lacks_ops && place.part == PART_BETWEEN_OPS &&
            !cursor->sweep->profile->recording.has_glances)
            place = (struct time_place){PART_UNKNOWN, .node = ROOT_NODE};
        if ((place.part == PART_IN_NODE || place.part == PART_BETWEEN_OPS) && !place.reason &&
            end - cursor->now > LONGEST_LAUNCH_STRETCH_NS)
            place.reason = REASON_SLOW_HOST;
        charge_with_samples(cursor, &place, work->thread, end);
    }
    charge_part(cursor, PART_UNKNOWN, &no_work, until);
}

/* Charges the idle time before `work`, which is the next to start. */
static void charge_idle(struct cursor *cursor, const struct queued_work *work, int64_t until)
{
    int64_t free_from = 0;
    for (int part = 0; part < FIRST_IDLE_PART; part++)
        free_from = MAX(free_from, cursor->device->running[part].end);
    if (work->thread != NONE) {
        /* A slow launch is the host's time: it loads a module, or stages a copy. */
        bool is_slow = work->launch_end - work->launch_start > LAUNCH_LATENCY_NS;
        charge_host(cursor, work, MIN(until, is_slow ? work->launch_end : work->launch_start));
        free_from = MAX(free_from, work->launch_end);
    }
    enum time_part if_late = work->may_wait ? PART_OTHER_STREAM : PART_UNKNOWN;
    bool is_late = work->start - free_from > LAUNCH_LATENCY_NS;
    charge_part(cursor, is_late ? if_late : PART_LAUNCH_GAP, work, until);
}

static void sweep_until(struct cursor *cursor, int64_t end)
{
    struct sweep_device *device = cursor->device;
    for (;; device->first++) {
        const struct queued_work *next =
            device->first < arrlen(device->queue) ? &device->queue[device->first] : &no_work;
        int64_t until = MIN(next->start, end);
        charge_part(cursor, PART_COMPUTE, &no_work, MIN(until, device->running[PART_COMPUTE].end));
        for (int part = PART_COMMUNICATION; part < FIRST_IDLE_PART; part++)
            charge(cursor, &device->running[part].place, MIN(until, device->running[part].end));
        if (next == &no_work)
            charge_host(cursor, next, until);
        else if (cursor->now < until)
            charge_idle(cursor, next, until);
        if (next->start >= end)
            break;
        if (next->end > device->running[next->place.part].end)
            device->running[next->place.part] = *next;
    }
    if (device->first && device->first * 2 >= arrlen(device->queue)) {
        arrdeln(device->queue, 0, device->first);
        device->first = 0;
    }
}

static void sweep_devices(struct cursor *cursor, int64_t end, struct place_sums *stall)
{
    cursor->stall = stall;
    array_for_each (device, cursor->sweep->devices) {
        cursor->device = device;
        cursor->now = MAX(cursor->sweep->swept_until, device->since);
        if (cursor->now < end)
            sweep_until(cursor, end);
    }
    cursor->sweep->swept_until = end;
}

static struct interval *computing_until(const struct time_sweep *sweep, int64_t end)
{
    struct interval *computing = NULL;
    array_for_each (device, sweep->devices) {
        arrput(computing, ((struct interval){0, device->running[PART_COMPUTE].end}));
        for (int64_t i = device->first; i < arrlen(device->queue) && device->queue[i].start < end;
             i++) {
            if (device->queue[i].place.part == PART_COMPUTE)
                arrput(computing,
                       ((struct interval){device->queue[i].start, device->queue[i].end}));
        }
    }
    return computing;
}

/* Sweeps on to `end`, which lies within the current period. */
static void sweep_with_stalls(struct cursor *cursor, int64_t end)
{
    struct time_sweep *sweep = cursor->sweep;
    struct interval window = {sweep->swept_until, end};
    struct found_stall *stalls = NULL;
    if (stalls_may_be_in(window, cursor->slices))
        stalls = stalls_find(window, computing_until(sweep, end), cursor->slices,
                             sweep->devices && !slice_lacks_kernels(cursor->slice, sweep->profile));
    array_for_each (stall, stalls) {
        sweep_devices(cursor, stall->time.start, NULL);
        cursor->waits_for_user = stall->waits_for_user;
        sweep_devices(cursor, stall->time.end, stalls_add(&sweep->stalls, cursor->slice, stall));
        cursor->waits_for_user = false;
    }
    arrfree(stalls);
    if (end > sweep->swept_until)
        sweep_devices(cursor, end, NULL);
}

static void add_parts(struct time_sweep *sweep, const struct step *step)
{
    struct profile *profile = sweep->profile;
    struct step_device *first = &profile->step_devices[step->first_device], *row = first;
    array_for_each (index, sweep->sums.touched) {
        const struct time_total *total = &sweep->sums.entries[*index].period;
        if (row == first + step->device_count || row->device != total->device) {
            for (row = first; row < first + step->device_count && row->device != total->device;)
                row++;
        }
        if (row < first + step->device_count) {
            row->parts[total->part] += total->ns;
            row->categories[time_category_of(total->part, total->reason)] += total->ns;
        }
    }
}

static void close_first_period(struct time_sweep *sweep)
{
    struct profile *profile = sweep->profile;
    struct open_period period = sweep->periods[sweep->first_period];
    const struct step *row = open_period_row(profile, &period);
    if (row && row->device_count)
        add_parts(sweep, row);
    if (row && period.is_non_step)
        place_sums_keep_non_step(&sweep->sums, profile, row->non_step);
    stalls_end_period(&sweep->stalls, profile, period.is_non_step ? NULL : row);
    place_sums_end_period(&sweep->sums, profile, row);
    if (++sweep->first_period * 2 >= arrlen(sweep->periods)) {
        arrdeln(sweep->periods, 0, sweep->first_period);
        sweep->first_period = 0;
    }
}

static void sweep_periods(struct cursor *cursor, int64_t end)
{
    struct time_sweep *sweep = cursor->sweep;
    while (sweep->first_period < arrlen(sweep->periods) &&
           sweep->periods[sweep->first_period].end <= end) {
        sweep_with_stalls(cursor, sweep->periods[sweep->first_period].end);
        close_first_period(sweep);
    }
    sweep_with_stalls(cursor, end);
}

static int64_t input_time(const struct host_activity *activity)
{
    int64_t most = 0;
    array_for_each (thread, activity->threads) {
        int64_t ns = 0;
        array_for_each (stretch, thread->stretches)
            ns += stretch->part == PART_INPUT ? stretch->end - stretch->start : 0;
        most = MAX(most, ns);
    }
    return most;
}

void time_sweep_add_devices(struct time_sweep *sweep, const struct slice *slice,
                            int64_t period_start)
{
    sweep->swept_until = MAX(sweep->swept_until, slice->detail.header.start);
    array_for_each (work, slice->detail.work) {
        if (array_find(device, sweep->devices, device->device == work->device))
            continue;
        device_of(sweep, work->device)->since = period_start;
        if (period_start < sweep->swept_until)
            place_sums_add(&sweep->sums, work->device,
                           &(struct time_place){PART_UNKNOWN, .node = ROOT_NODE}, period_start,
                           sweep->swept_until);
    }
}

void time_sweep_add_period(struct time_sweep *sweep, struct open_period period)
{
    arrput(sweep->periods, period);
}

int64_t time_sweep_add_oldest(struct time_sweep *sweep, const struct slices *slices,
                              int64_t at_least)
{
    struct slice *slice = slices_at(slices, 0);
    const struct detail *detail = &slice->detail;
    bool is_streamed = profile_input(sweep->profile)->is_streamed;
    graph_steps_add(sweep->profile, slice);
    host_slack_add(sweep->profile, slice);
    struct host_activity activity = {0};
    if (sweep->devices)
        activity = host_activity_of(sweep->names, detail);
    array_for_each (device, sweep->devices) {
        enqueue(sweep, device, detail, INT64_MAX);
        /* Not on a tape, where the work in later slices depends on the order of arrival. */
        if (!is_streamed)
            enqueue_early(sweep, device, slices, detail->header.end);
        idle_causes_begin(&device->causes, detail, &activity, device->device);
    }
    struct cursor cursor = {sweep, slices, slice,
                            .knows_host = detail->calls || detail->spans || is_streamed};
    sweep_periods(&cursor, detail->header.end);
    cursor.knows_host = false;
    sweep_periods(&cursor, at_least);
    lost_stretches_finish(&slice->detail.lost);
    array_for_each (device, sweep->devices)
        idle_causes_end(&device->causes);
    int64_t input_ns = input_time(&activity);
    host_activity_free(&activity);
    return input_ns;
}

void time_sweep_forget_periods(struct time_sweep *sweep)
{
    arrfree(sweep->periods);
    sweep->first_period = 0;
}

struct saved_device {
    int64_t device, since;
};

void time_sweep_save(const struct time_sweep *sweep, struct state_row **rows)
{
    state_put(rows, STATE_SWEPT, sweep->swept_until);
    for (int64_t i = sweep->first_period; i < arrlen(sweep->periods); i++)
        state_put(rows, STATE_OPEN_PERIOD, sweep->periods[i]);
    place_sums_save(&sweep->sums, STATE_PERIOD_TOTAL, rows);
    stalls_save(&sweep->stalls, rows);
    array_for_each (device, sweep->devices) {
        struct saved_device saved = {device->device, device->since};
        state_put(rows, STATE_SWEEP_DEVICE, saved);
        for (int part = 0; part < FIRST_IDLE_PART; part++) {
            struct queued_work running = device->running[part];
            running.device = device->device;
            state_put(rows, STATE_QUEUED_WORK, running);
        }
        for (int64_t i = device->first; i < arrlen(device->queue); i++)
            state_put(rows, STATE_QUEUED_WORK, device->queue[i]);
        array_for_each (sync_wait, device->causes.sync_waits)
            state_put(rows, STATE_SYNC_WAIT, *sync_wait);
    }
}

static bool is_sound(const struct time_sweep *sweep, const struct time_place *place, int part_count)
{
    return place->part >= 0 && place->part < part_count &&
           IS_INDEX(place->node, sweep->profile->nodes);
}

static bool has_its_row(const struct profile *profile, const struct open_period *period)
{
    return period->row == NONE || (period->is_non_step ? IS_INDEX(period->row, profile->non_steps)
                                                       : IS_INDEX(period->row, profile->steps));
}

/* What was running is queued again, and starts at once. */
bool time_sweep_restore(struct time_sweep *sweep, const struct state_row *rows)
{
    struct queued_work work;
    struct sync_wait sync_wait;
    struct open_period period;
    struct saved_device saved;
    array_for_each (row, rows) {
        if (row->kind == STATE_SWEPT) {
            sweep->swept_until = row->field[0];
        } else if (state_get(row, STATE_SWEEP_DEVICE, &saved)) {
            device_of(sweep, saved.device)->since = saved.since;
        } else if (state_get(row, STATE_OPEN_PERIOD, &period)) {
            if (!has_its_row(sweep->profile, &period))
                return false;
            time_sweep_add_period(sweep, period);
        } else if (row->kind == STATE_PERIOD_TOTAL) {
            if (!place_sums_restore(&sweep->sums, sweep->profile, row))
                return false;
        } else if (state_get(row, STATE_QUEUED_WORK, &work)) {
            if (!is_sound(sweep, &work.place, FIRST_IDLE_PART))
                return false;
            struct sweep_device *device = device_of(sweep, work.device);
            arrput(device->queue, work);
        } else if (state_get(row, STATE_SYNC_WAIT, &sync_wait)) {
            if (!is_sound(sweep, &sync_wait.place, PART_COUNT) || sync_wait.ns <= 0)
                return false;
            struct sweep_device *device = device_of(sweep, sync_wait.device);
            arrput(device->causes.sync_waits, sync_wait);
        }
    }
    array_for_each (device, sweep->devices)
        sort_queue(device, 0);
    place_sums_adopt_totals(&sweep->sums, sweep->profile);
    return stalls_restore(&sweep->stalls, sweep->profile, rows);
}

void time_sweep_free(struct time_sweep *sweep)
{
    array_for_each (device, sweep->devices) {
        arrfree(device->queue);
        arrfree(device->causes.sync_waits);
    }
    arrfree(sweep->devices);
    arrfree(sweep->periods);
    stalls_free(&sweep->stalls);
    place_sums_free(&sweep->sums);
}
