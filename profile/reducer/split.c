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

/* Work of later slices can run in this one if steps overlap, or if it seems to precede its launch.
 * It is queued again with its own slice, which does no harm to a union. */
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
};

static void charge(struct sweep *sweep, const struct time_place *place, int64_t until)
{
    if (until <= sweep->now)
        return;
    sweep->device->parts[place->part] += until - sweep->now;
    time_ledger_add(&sweep->split->ledger, sweep->device->device, place, sweep->now, until);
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

/* The next slice covers this time too, so the device is left as it was, but for its parts. */
static void sweep_overlap(struct split *split, struct split_device *device,
                          const struct slices *slices, int64_t start, int64_t end)
{
    struct split_device copy = *device;
    copy.queue = NULL;
    copy.first = 0;
    for (int64_t i = device->first; i < arrlen(device->queue); i++)
        arrput(copy.queue, device->queue[i]);
    enqueue_early(split, &copy, slices, end);
    sweep_until(&(struct sweep){split, &copy, .now = start}, end);
    memcpy(device->parts, copy.parts, sizeof(copy.parts));
    arrfree(copy.queue);
}

/* A recording without steps lasts until its last work ends. */
static int64_t window_end(const struct split *split, const struct slices *slices)
{
    const struct slice *slice = slices_at(slices, 0);
    int64_t end = slice->detail.header.end;
    if (slice->cut.is_step || slice->cut.interlude)
        return slice->cut.step_end;
    if (slice->ends_period && !slice->cut.time && !arrlen(split->meanings.profile->steps)) {
        array_for_each (work, slice->detail.work)
            end = MAX(end, work->end);
    }
    return end;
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

void split_add_oldest(struct split *split, const struct slices *slices)
{
    const struct slice *slice = slices_at(slices, 0);
    const struct detail *detail = &slice->detail;
    array_for_each (work, detail->work)
        device_of(split, work->device);
    if (!split->devices)
        return;
    struct host_activity activity = host_activity_of(&split->meanings, detail);
    int64_t end = window_end(split, slices), host_end = MIN(end, detail->header.end);
    bool has_host_side =
        detail->calls || detail->spans || !split->meanings.profile->process.is_import;
    array_for_each (device, split->devices) {
        enqueue(split, device, detail, INT64_MAX);
        /* On a tape, later slices have what has happened to arrive. */
        if (split->meanings.profile->process.is_import)
            enqueue_early(split, device, slices, host_end);
        struct idle_causes causes =
            idle_causes_begin(detail, &activity, device->device, &device->leads);
        sweep_until(&(struct sweep){split, device, has_host_side ? &causes : NULL, slice->lacks_ops,
                                    detail->header.start},
                    host_end);
        idle_causes_end(&causes);
        if (end > host_end)
            sweep_overlap(split, device, slices, host_end, end);
    }
    split->input_ns += input_time(&activity);
    host_activity_free(&activity);
}

void split_end_period(struct split *split, struct profile *profile, enum step_class step_class)
{
    time_ledger_end_period(&split->ledger, profile, step_class);
    split->input_ns = 0;
    array_for_each (device, split->devices)
        memset(device->parts, 0, sizeof(device->parts));
}

void split_save(const struct split *split, struct state_row **rows)
{
    array_for_each (device, split->devices) {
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
           IS_INDEX(place->node, split->meanings.profile->nodes);
}

/* What was running is queued again, and starts at once. */
bool split_restore(struct split *split, const struct state_row *rows)
{
    struct queued_work work;
    struct lost_lead lead;
    array_for_each (row, rows) {
        if (state_get(row, STATE_QUEUED_WORK, &work)) {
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
    time_ledger_restore(&split->ledger, split->meanings.profile);
    return true;
}

void split_free(struct split *split)
{
    array_for_each (device, split->devices) {
        arrfree(device->queue);
        arrfree(device->leads);
    }
    arrfree(split->devices);
    arrfree(split->meanings.by_name);
    time_ledger_free(&split->ledger);
}
