#include "profile/reducer/split.h"

static struct split_device *device_of(struct split *split, int64_t number)
{
    array_for_each (device, split->devices) {
        if (device->device == number)
            return device;
    }
    arrput(split->devices, (struct split_device){.device = number});
    return &arrlast(split->devices);
}

static struct queued_work describe(struct split *split, const struct detail *detail,
                                   const struct work *work)
{
    const struct run *run = detail_run(detail, work->run);
    const struct call *call = work->call == NONE ? NULL : &detail->calls[work->call];
    struct time_place place = {part_of_work(&split->meanings, detail, work),
                               is_bulk_pageable(&split->meanings, work) ? REASON_PAGEABLE
                                                                        : REASON_NONE,
                               run->node, .source = run->source};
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
static void sort_queue(struct split_device *device, int64_t sorted_count)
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
static void enqueue(struct split *split, struct split_device *device, const struct detail *detail,
                    int64_t until)
{
    int64_t sorted_count = arrlen(device->queue), next_call = 0, last_wait = NONE;
    struct map last_calls = {0}; /* by stream */
    array_for_each (work, detail->work) {
        if (work->device != device->device || work->start >= until)
            continue;
        for (; next_call < work->call; next_call++) {
            if (meaning_of(&split->meanings, detail->calls[next_call].name) == MEANS_STREAM_WAIT)
                last_wait = next_call;
        }
        arrput(device->queue, describe(split, detail, work));
        arrlast(device->queue).may_wait |= last_wait > map_get(&last_calls, work->stream, NONE);
        map_put(&last_calls, work->stream, work->call);
    }
    map_free(&last_calls);
    sort_queue(device, sorted_count);
}

/* A trace's work can seem to precede its launch, and so run in the slice before its own. It is
 * queued again with its own slice, which does no harm to a union. */
static void enqueue_early(struct split *split, struct split_device *device,
                          const struct slices *slices, int64_t until)
{
    for (int64_t i = 1; i < slices_count(slices) && slices_at(slices, i)->has_ended &&
                        slices_at(slices, i)->detail.header.start <= until;
         i++)
        enqueue(split, device, &slices_at(slices, i)->detail, until);
}

struct sweep {
    struct split *split;
    struct split_device *device;
    struct idle_causes *causes; /* NULL if what the host did is not known */
    bool lacks_ops;
    int64_t now;
    struct time_ledger *stall; /* that it is in, or NULL */
};

static void charge(struct sweep *sweep, const struct time_place *place, int64_t until)
{
    if (until <= sweep->now)
        return;
    time_ledger_add(&sweep->split->ledger, sweep->device->device, place, sweep->now, until);
    if (sweep->stall)
        time_ledger_add(sweep->stall, sweep->device->device, place, sweep->now, until);
    sweep->now = until;
}

static void charge_part(struct sweep *sweep, enum time_part part, const struct queued_work *work,
                        int64_t until)
{
    struct time_place place = {part, .node = work ? work->place.node : ROOT_NODE,
                               .source = work ? work->place.source : 0};
    charge(sweep, &place, until);
}

static void charge_host(struct sweep *sweep, const struct queued_work *work, int64_t until)
{
    struct next_launch next = {NONE, INT64_MAX, .place.node = ROOT_NODE};
    if (work)
        next = (struct next_launch){work->thread, work->launch_start, work->place};
    while (sweep->causes && sweep->now < until) {
        int64_t end = until;
        struct time_place place = idle_causes_at(sweep->causes, &next, sweep->now, &end);
        if (sweep->lacks_ops && place.part == PART_BETWEEN_OPS)
            place = (struct time_place){PART_UNKNOWN, .node = ROOT_NODE};
        if ((place.part == PART_IN_NODE || place.part == PART_BETWEEN_OPS) && !place.reason &&
            end - sweep->now > LONGEST_LAUNCH_STRETCH_NS)
            place.reason = REASON_SLOW_HOST;
        charge(sweep, &place, end);
    }
    charge_part(sweep, PART_UNKNOWN, NULL, until);
}

/* `work` is the next to start, or NULL. */
static void charge_idle(struct sweep *sweep, const struct queued_work *work, int64_t until)
{
    if (!work) {
        charge_host(sweep, NULL, until);
        return;
    }
    int64_t free_from = 0;
    for (int part = 0; part < FIRST_IDLE_PART; part++)
        free_from = MAX(free_from, sweep->device->running[part].end);
    if (work->thread != NONE) {
        /* A slow launch is the host's time: it loads a module, or stages a copy. */
        bool is_slow = work->launch_end - work->launch_start > LAUNCH_LATENCY_NS;
        charge_host(sweep, work, MIN(until, is_slow ? work->launch_end : work->launch_start));
        free_from = MAX(free_from, work->launch_end);
    }
    bool is_prompt = work->start - free_from <= LAUNCH_LATENCY_NS;
    charge_part(sweep,
                is_prompt        ? PART_LAUNCH_GAP
                : work->may_wait ? PART_OTHER_STREAM
                                 : PART_UNKNOWN,
                work, until);
}

static void sweep_until(struct sweep *sweep, int64_t end)
{
    struct split_device *device = sweep->device;
    for (;; device->first++) {
        const struct queued_work *next =
            device->first < arrlen(device->queue) ? &device->queue[device->first] : NULL;
        int64_t until = next ? MIN(next->start, end) : end;
        charge_part(sweep, PART_COMPUTE, NULL, MIN(until, device->running[PART_COMPUTE].end));
        for (int part = PART_COMMUNICATION; part < FIRST_IDLE_PART; part++)
            charge(sweep, &device->running[part].place, MIN(until, device->running[part].end));
        if (sweep->now < until)
            charge_idle(sweep, next, until);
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
    struct split *split;
    const struct slices *slices;
    const struct slice *slice;  /* the oldest of them */
    struct idle_causes *causes; /* by device; NULL if what the host did is not known */
};

static void sweep_devices(const struct pass *pass, int64_t end, struct time_ledger *stall)
{
    struct split *split = pass->split;
    array_for_each (device, split->devices) {
        struct idle_causes *causes = pass->causes ? &pass->causes[device - split->devices] : NULL;
        int64_t start = MAX(split->swept_until, device->since);
        if (start < end)
            sweep_until(
                &(struct sweep){split, device, causes, pass->slice->lacks_ops, start, stall}, end);
    }
    split->swept_until = end;
}

static struct interval *computing_until(const struct split *split, int64_t end)
{
    struct interval *computing = NULL;
    array_for_each (device, split->devices) {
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
    struct split *split = pass->split;
    struct interval window = {split->swept_until, end};
    struct found_stall *stalls = NULL;
    if (stalls_may_be_in(window, pass->slices))
        stalls = stalls_find(window, computing_until(split, end), pass->slices,
                             split->devices && !slice_lacks_kernels(pass->slice, split->profile));
    array_for_each (stall, stalls) {
        sweep_devices(pass, stall->time.start, NULL);
        sweep_devices(pass, stall->time.end, stalls_add(&split->stalls, pass->slice, stall));
    }
    arrfree(stalls);
    if (end > split->swept_until)
        sweep_devices(pass, end, NULL);
}

static void add_parts(struct split *split, const struct step *step)
{
    struct profile *profile = split->profile;
    struct step_device *first = &profile->step_devices[step->first_device], *row = first;
    array_for_each (index, split->ledger.touched) {
        const struct time_total *total = &split->ledger.accounts[*index].period;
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

static void close_first_period(struct split *split)
{
    struct profile *profile = split->profile;
    struct open_period period = split->periods[split->first_period];
    const struct step *row = period.row == NONE    ? NULL
                             : period.is_interlude ? &profile->interludes[period.row]
                                                   : &profile->steps[period.row];
    if (row && row->device_count)
        add_parts(split, row);
    stalls_end_period(&split->stalls, profile, period.is_interlude ? NULL : row);
    time_ledger_end_period(&split->ledger, profile, row ? step_split_class(row) : CLASS_OUTSIDE);
    if (++split->first_period * 2 >= arrlen(split->periods)) {
        arrdeln(split->periods, 0, split->first_period);
        split->first_period = 0;
    }
}

static void sweep_periods(const struct pass *pass, int64_t end)
{
    struct split *split = pass->split;
    while (split->first_period < arrlen(split->periods) &&
           split->periods[split->first_period].end <= end) {
        sweep_with_stalls(pass, split->periods[split->first_period].end);
        close_first_period(split);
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

void split_add_devices(struct split *split, const struct slice *slice, int64_t period_start)
{
    split->swept_until = MAX(split->swept_until, slice->detail.header.start);
    array_for_each (work, slice->detail.work) {
        int64_t known = arrlen(split->devices);
        struct split_device *device = device_of(split, work->device);
        if (known == arrlen(split->devices))
            continue;
        device->since = period_start;
        if (period_start < split->swept_until)
            time_ledger_add(&split->ledger, device->device,
                            &(struct time_place){PART_UNKNOWN, .node = ROOT_NODE}, period_start,
                            split->swept_until);
    }
}

void split_add_period(struct split *split, struct open_period period)
{
    arrput(split->periods, period);
}

int64_t split_add_oldest(struct split *split, const struct slices *slices, int64_t at_least)
{
    const struct slice *slice = slices_at(slices, 0);
    const struct detail *detail = &slice->detail;
    bool is_import = split->profile->process.is_import;
    struct host_activity activity = {0};
    if (split->devices)
        activity = host_activity_of(&split->meanings, detail);
    struct idle_causes *causes = NULL;
    array_for_each (device, split->devices) {
        enqueue(split, device, detail, INT64_MAX);
        /* On a tape, later slices have what has happened to arrive. */
        if (is_import)
            enqueue_early(split, device, slices, detail->header.end);
        arrput(causes, idle_causes_begin(detail, &activity, device->device, &device->leads));
    }
    bool has_host_side = detail->calls || detail->spans || !is_import;
    sweep_periods(&(struct pass){split, slices, slice, has_host_side ? causes : NULL},
                  detail->header.end);
    sweep_periods(&(struct pass){split, slices, slice, NULL}, at_least);
    array_for_each (each, causes)
        idle_causes_end(each);
    arrfree(causes);
    int64_t input_ns = input_time(&activity);
    host_activity_free(&activity);
    return input_ns;
}

void split_forget_periods(struct split *split)
{
    arrfree(split->periods);
    split->first_period = 0;
}

struct saved_device {
    int64_t device, since;
};

void split_save(const struct split *split, struct state_row **rows)
{
    state_put(rows, STATE_SWEPT, split->swept_until);
    for (int64_t i = split->first_period; i < arrlen(split->periods); i++)
        state_put(rows, STATE_OPEN_PERIOD, split->periods[i]);
    time_ledger_save(&split->ledger, STATE_PERIOD_TOTAL, rows);
    stalls_save(&split->stalls, rows);
    array_for_each (device, split->devices) {
        struct saved_device saved = {device->device, device->since};
        state_put(rows, STATE_SPLIT_DEVICE, saved);
        for (int part = 0; part < FIRST_IDLE_PART; part++) {
            struct queued_work running = device->running[part];
            running.device = device->device;
            state_put(rows, STATE_QUEUED_WORK, running);
        }
        for (int64_t i = device->first; i < arrlen(device->queue); i++)
            state_put(rows, STATE_QUEUED_WORK, device->queue[i]);
        array_for_each (lead, device->leads)
            state_put(rows, STATE_LOST_LEAD, *lead);
    }
}

static bool is_sound(const struct split *split, const struct time_place *place, int part_count)
{
    return place->part >= 0 && place->part < part_count &&
           IS_INDEX(place->node, split->profile->nodes);
}

static bool has_its_row(const struct profile *profile, const struct open_period *period)
{
    return period->row == NONE || (period->is_interlude ? IS_INDEX(period->row, profile->interludes)
                                                        : IS_INDEX(period->row, profile->steps));
}

/* What was running is queued again, and starts at once. */
bool split_restore(struct split *split, const struct state_row *rows)
{
    struct queued_work work;
    struct lost_lead lead;
    struct open_period period;
    struct saved_device saved;
    array_for_each (row, rows) {
        if (row->kind == STATE_SWEPT) {
            split->swept_until = row->field[0];
        } else if (state_get(row, STATE_SPLIT_DEVICE, &saved)) {
            device_of(split, saved.device)->since = saved.since;
        } else if (state_get(row, STATE_OPEN_PERIOD, &period)) {
            if (!has_its_row(split->profile, &period))
                return false;
            split_add_period(split, period);
        } else if (row->kind == STATE_PERIOD_TOTAL) {
            if (!time_ledger_restore(&split->ledger, split->profile, row))
                return false;
        } else if (state_get(row, STATE_QUEUED_WORK, &work)) {
            if (!is_sound(split, &work.place, FIRST_IDLE_PART))
                return false;
            struct split_device *device = device_of(split, work.device);
            arrput(device->queue, work);
        } else if (state_get(row, STATE_LOST_LEAD, &lead)) {
            if (!is_sound(split, &lead.place, PART_COUNT) || lead.ns <= 0)
                return false;
            struct split_device *device = device_of(split, lead.device);
            arrput(device->leads, lead);
        }
    }
    array_for_each (device, split->devices)
        sort_queue(device, 0);
    time_ledger_adopt_totals(&split->ledger, split->profile);
    return stalls_restore(&split->stalls, split->profile, rows);
}

void split_free(struct split *split)
{
    array_for_each (device, split->devices) {
        arrfree(device->queue);
        arrfree(device->leads);
    }
    arrfree(split->devices);
    arrfree(split->periods);
    stalls_free(&split->stalls);
    arrfree(split->meanings.by_name);
    time_ledger_free(&split->ledger);
}
