#include "profile/reduce/time/time_sweep.h"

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

/* In every member, so that the order in which records came leaves no trace. */
static int by_start(const void *a, const void *b)
{
    const struct queued_work *x = a, *y = b;
    if (x->start != y->start)
        return ORDER(x->start, y->start);
    return x->launch_start != y->launch_start ? ORDER(x->launch_start, y->launch_start)
                                              : memcmp(x, y, sizeof(*x));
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

struct cursor {
    struct time_sweep *sweep;
    struct sweep_device *device;
    struct idle_causes *causes; /* NULL if what the host did is not known */
    bool lacks_ops;
    int64_t now;
    struct place_sums *stall; /* that it is in, or NULL */
};

static void charge(struct cursor *cursor, const struct time_place *place, int64_t until)
{
    if (until <= cursor->now)
        return;
    place_sums_add(&cursor->sweep->sums, cursor->device->device, place, cursor->now, until);
    if (cursor->stall)
        place_sums_add(cursor->stall, cursor->device->device, place, cursor->now, until);
    cursor->now = until;
}

static void charge_part(struct cursor *cursor, enum time_part part, const struct queued_work *work,
                        int64_t until)
{
    struct time_place place = {part, .node = work ? work->place.node : ROOT_NODE,
                               .source = work ? work->place.source : 0};
    charge(cursor, &place, until);
}

static void charge_host(struct cursor *cursor, const struct queued_work *work, int64_t until)
{
    struct next_launch next = {NONE, INT64_MAX, .place.node = ROOT_NODE};
    if (work)
        next = (struct next_launch){work->thread, work->launch_start, work->place};
    while (cursor->causes && cursor->now < until) {
        int64_t end = until;
        struct time_place place = idle_causes_at(cursor->causes, &next, cursor->now, &end);
        if (cursor->lacks_ops && place.part == PART_BETWEEN_OPS)
            place = (struct time_place){PART_UNKNOWN, .node = ROOT_NODE};
        if ((place.part == PART_IN_NODE || place.part == PART_BETWEEN_OPS) && !place.reason &&
            end - cursor->now > LONGEST_LAUNCH_STRETCH_NS)
            place.reason = REASON_SLOW_HOST;
        charge(cursor, &place, end);
    }
    charge_part(cursor, PART_UNKNOWN, NULL, until);
}

/* `work` is the next to start, or NULL. */
static void charge_idle(struct cursor *cursor, const struct queued_work *work, int64_t until)
{
    if (!work) {
        charge_host(cursor, NULL, until);
        return;
    }
    int64_t free_from = 0;
    for (int part = 0; part < FIRST_IDLE_PART; part++)
        free_from = MAX(free_from, cursor->device->running[part].end);
    if (work->thread != NONE) {
        /* A slow launch is the host's time: it loads a module, or stages a copy. */
        bool is_slow = work->launch_end - work->launch_start > LAUNCH_LATENCY_NS;
        charge_host(cursor, work, MIN(until, is_slow ? work->launch_end : work->launch_start));
        free_from = MAX(free_from, work->launch_end);
    }
    bool is_prompt = work->start - free_from <= LAUNCH_LATENCY_NS;
    charge_part(cursor,
                is_prompt        ? PART_LAUNCH_GAP
                : work->may_wait ? PART_OTHER_STREAM
                                 : PART_UNKNOWN,
                work, until);
}

static void sweep_until(struct cursor *cursor, int64_t end)
{
    struct sweep_device *device = cursor->device;
    for (;; device->first++) {
        const struct queued_work *next =
            device->first < arrlen(device->queue) ? &device->queue[device->first] : NULL;
        int64_t until = next ? MIN(next->start, end) : end;
        charge_part(cursor, PART_COMPUTE, NULL, MIN(until, device->running[PART_COMPUTE].end));
        for (int part = PART_COMMUNICATION; part < FIRST_IDLE_PART; part++)
            charge(cursor, &device->running[part].place, MIN(until, device->running[part].end));
        if (cursor->now < until)
            charge_idle(cursor, next, until);
        if (!next || next->start >= end)
            break;
        if (next->end > device->running[next->place.part].end)
            device->running[next->place.part] = *next;
    }
    if (device->first && device->first * 2 >= arrlen(device->queue)) {
        arrdeln(device->queue, 0, device->first);
        device->first = 0;
    }
}

/* One slice's share of the sweep. */
struct pass {
    struct time_sweep *sweep;
    const struct slices *slices;
    const struct slice *slice;  /* the oldest of them */
    struct idle_causes *causes; /* by device; NULL if what the host did is not known */
};

static void sweep_devices(const struct pass *pass, int64_t end, struct place_sums *stall)
{
    struct time_sweep *sweep = pass->sweep;
    array_for_each (device, sweep->devices) {
        struct idle_causes *causes = pass->causes ? &pass->causes[device - sweep->devices] : NULL;
        int64_t start = MAX(sweep->swept_until, device->since);
        if (start < end)
            sweep_until(
                &(struct cursor){sweep, device, causes, pass->slice->lacks_ops, start, stall}, end);
    }
    sweep->swept_until = end;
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

/* Within one period. */
static void sweep_with_stalls(const struct pass *pass, int64_t end)
{
    struct time_sweep *sweep = pass->sweep;
    struct interval window = {sweep->swept_until, end};
    struct found_stall *stalls = NULL;
    if (stalls_may_be_in(window, pass->slices))
        stalls = stalls_find(window, computing_until(sweep, end), pass->slices,
                             sweep->devices && !slice_lacks_kernels(pass->slice, sweep->profile));
    array_for_each (stall, stalls) {
        sweep_devices(pass, stall->time.start, NULL);
        sweep_devices(pass, stall->time.end, stalls_add(&sweep->stalls, pass->slice, stall));
    }
    arrfree(stalls);
    if (end > sweep->swept_until)
        sweep_devices(pass, end, NULL);
}

static void add_parts(struct time_sweep *sweep, const struct step *step)
{
    struct profile *profile = sweep->profile;
    struct step_device *first = &profile->step_devices[step->first_device], *row = first;
    array_for_each (index, sweep->sums.touched) {
        const struct time_total *total = &sweep->sums.accounts[*index].period;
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
    stalls_end_period(&sweep->stalls, profile, period.is_non_step ? NULL : row);
    place_sums_end_period(&sweep->sums, profile, row ? step_split_class(row) : CLASS_OUTSIDE);
    if (++sweep->first_period * 2 >= arrlen(sweep->periods)) {
        arrdeln(sweep->periods, 0, sweep->first_period);
        sweep->first_period = 0;
    }
}

static void sweep_periods(const struct pass *pass, int64_t end)
{
    struct time_sweep *sweep = pass->sweep;
    while (sweep->first_period < arrlen(sweep->periods) &&
           sweep->periods[sweep->first_period].end <= end) {
        sweep_with_stalls(pass, sweep->periods[sweep->first_period].end);
        close_first_period(sweep);
    }
    sweep_with_stalls(pass, end);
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
        int64_t known = arrlen(sweep->devices);
        struct sweep_device *device = device_of(sweep, work->device);
        if (known == arrlen(sweep->devices))
            continue;
        device->since = period_start;
        if (period_start < sweep->swept_until)
            place_sums_add(&sweep->sums, device->device,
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
    const struct slice *slice = slices_at(slices, 0);
    const struct detail *detail = &slice->detail;
    bool is_streamed = profile_input(sweep->profile)->is_streamed;
    struct host_activity activity = {0};
    if (sweep->devices)
        activity = host_activity_of(sweep->names, detail);
    struct idle_causes *causes = NULL;
    array_for_each (device, sweep->devices) {
        enqueue(sweep, device, detail, INT64_MAX);
        /* On a tape, later slices have what has happened to arrive. */
        if (!is_streamed)
            enqueue_early(sweep, device, slices, detail->header.end);
        arrput(causes, idle_causes_begin(detail, &activity, device->device, &device->sync_waits));
    }
    bool has_host_side = detail->calls || detail->spans || is_streamed;
    sweep_periods(&(struct pass){sweep, slices, slice, has_host_side ? causes : NULL},
                  detail->header.end);
    sweep_periods(&(struct pass){sweep, slices, slice, NULL}, at_least);
    array_for_each (each, causes)
        idle_causes_end(each);
    arrfree(causes);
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
        array_for_each (sync_wait, device->sync_waits)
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
            arrput(device->sync_waits, sync_wait);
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
        arrfree(device->sync_waits);
    }
    arrfree(sweep->devices);
    arrfree(sweep->periods);
    stalls_free(&sweep->stalls);
    place_sums_free(&sweep->sums);
}
