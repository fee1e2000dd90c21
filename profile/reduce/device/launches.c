#include "profile/reduce/device/launches.h"

#include "profile/reduce/device/work_execs.h"

enum {
    LISTED_NEWEST = 2000, /* twice what a GPU's queue holds */
    LISTED_OLDEST = 100,  /* of those that later launches have overtaken */
    /* While CUPTI delivers, fewer kernels than this are launched in a second between two buffers.
     */
    MOST_LAUNCHES_BETWEEN_DELIVERIES = 100,
};

#define LONGEST_DELIVERY_GAP_NS INT64_C(1000000000)

static struct profile *profile_of(const struct launches *launches)
{
    return launches->host->nodes->profile;
}

/* Calls end in the current slice, and work comes for one slice after another. */
static struct slice *slice_with_call(struct launches *launches, int64_t serial)
{
    const struct slices *slices = launches->host->slices;
    if (serial >= slices_current(slices)->first_call)
        return slices_current(slices);
    struct slice *slice = slices_numbered(slices, launches->recent_slice);
    if (slice && IS_INDEX(serial - slice->first_call, slice->detail.calls))
        return slice;
    slice = slices_with_call(slices, serial);
    launches->recent_slice = slice ? slice->number : launches->recent_slice;
    return slice;
}

static struct call_ref by_serial(struct launches *launches, int64_t serial)
{
    struct slice *slice = serial == NONE ? NULL : slice_with_call(launches, serial);
    return (struct call_ref){slice, slice ? serial - slice->first_call : NONE};
}

struct call_ref launches_open_call(struct launches *launches, uint32_t thread)
{
    return by_serial(launches, host_thread(launches->host, thread)->open_call);
}

struct call_ref launches_find(struct launches *launches, int64_t correlation, int64_t time)
{
    struct call_ref call = by_serial(launches, call_ids_get(&launches->ids, correlation));
    /* After a restart of the ids, work of the earlier call can arrive behind the later call. */
    while (call.slice && time &&
           (call.slice->detail.calls[call.index].start > time ||
            call.slice->detail.calls[call.index].kind == TAPE_CALL_SYNC)) {
        struct call_ref earlier = by_serial(launches, call.slice->call_states[call.index].previous);
        if (!earlier.slice ||
            (earlier.slice->detail.calls[earlier.index].kind == TAPE_CALL_LAUNCH &&
             !earlier.slice->call_states[earlier.index].is_awaited))
            break;
        call = earlier;
    }
    return call;
}

void launches_answer(struct call_ref call)
{
    struct call_state *state = &call.slice->call_states[call.index];
    call.slice->awaited -= state->is_awaited;
    call.slice->unanswered -= state->is_unanswered;
    state->is_awaited = state->is_unanswered = false;
}

void launches_end_call(struct launches *launches, struct host_thread *thread, int64_t time,
                       bool has_failed)
{
    struct call_ref call = by_serial(launches, thread->open_call);
    thread->open_call = NONE;
    if (!call.slice)
        return;
    call.slice->detail.calls[call.index].end = time;
    call.slice->open_calls--;
    if (has_failed)
        launches_answer(call);
    else
        device_errors_note_success(&launches->errors, profile_of(launches),
                                   &call.slice->detail.calls[call.index]);
}

static struct unended describe_call(const struct detail *detail, const struct call *call)
{
    const struct exec *exec = detail_exec(detail, call->exec);
    return (struct unended){.thread = call->thread,
                            .name = call->name,
                            .is_call = true,
                            .start = call->start,
                            .node = exec->node,
                            .source = exec->source};
}

void launches_begin_call(struct launches *launches, const struct tape_record *record)
{
    struct host_thread *thread = host_thread(launches->host, record->thread);
    /* If a call is still open, its end was lost. */
    struct call_ref unended = by_serial(launches, thread->open_call);
    if (unended.slice)
        unended.slice->open_calls--;

    struct slice *slice = slices_current(launches->host->slices);
    struct place place = span_nodes_place(launches->host, thread, false);
    int64_t kind = record->call.kind, correlation = record->call.correlation;
    bool is_unanswered = kind == TAPE_CALL_GRAPH || kind == TAPE_CALL_COPY ||
                         kind == TAPE_CALL_MEMSET || kind == TAPE_CALL_MEMORY;
    thread->open_call = slice->first_call + arrlen(slice->detail.calls);
    arrput(slice->detail.calls, ((struct call){.thread = record->thread,
                                               .name = record->call.name,
                                               .kind = kind,
                                               .start = record->time,
                                               .end = record->time,
                                               .exec = place.exec,
                                               .op = place.op}));
    thread->call = describe_call(&slice->detail, &arrlast(slice->detail.calls));
    arrput(slice->call_states,
           ((struct call_state){correlation, call_ids_get(&launches->ids, correlation),
                                kind == TAPE_CALL_LAUNCH, is_unanswered, 0, record->call.graph,
                                record->call.kernel, record->call.queue, record->call.context,
                                .has_drained_context = false}));
    priced_ops_begin_call(launches->priced_ops, thread, &arrlast(slice->call_states));
    if (correlation != NONE)
        call_ids_put(&launches->ids, correlation, thread->open_call);
    thread->waits = 0;
    slice->open_calls++;
    slice->awaited += kind == TAPE_CALL_LAUNCH;
    slice->unanswered += is_unanswered;
    slice->has_graph_launches |= kind == TAPE_CALL_GRAPH;
    slice->has_open_ended_calls |= kind != TAPE_CALL_LAUNCH && kind != TAPE_CALL_SYNC;
}

void launches_follow_wait(struct launches *launches, const struct tape_record *record)
{
    const struct tape_wait *wait = &record->wait;
    struct host_thread *thread = host_thread(launches->host, (uint32_t)wait->thread);
    if (wait->name && !thread->waits) {
        struct tape_record call = {TAPE_CALL_BEGIN, thread->id, record->time,
                                   .call = {NONE, wait->name, .kind = TAPE_CALL_SYNC}};
        launches_begin_call(launches, &call);
    }
    if (wait->name)
        thread->waits++;
    else if (thread->waits && !--thread->waits)
        launches_end_call(launches, thread, record->time, false);
}

void launches_add_alias(struct launches *launches, const struct tape_record *record)
{
    struct call_ref call = launches_open_call(launches, record->thread);
    if (!call.slice)
        return;
    call_ids_put(&launches->ids, record->call.correlation, call.slice->first_call + call.index);
    arrput(call.slice->aliases, record->call.correlation);
}

void launches_add_order(struct launches *launches, const struct tape_record *record)
{
    struct call_ref call = launches_open_call(launches, record->thread);
    const struct tape_order *order = &record->order;
    if (call.slice && order->role == TAPE_HOST_WAITS_FOR_CONTEXT)
        call.slice->call_states[call.index].has_drained_context = true;
    else if (call.slice)
        arrput(call.slice->detail.orders, ((struct order){.call = call.index,
                                                          .role = order->role,
                                                          .stream = order->stream,
                                                          .event = order->event}));
}

void launches_add_graph_node(struct launches *launches, const struct tape_record *record)
{
    const struct tape_graph_node *node = &record->graph_node;
    if (node->original) {
        graph_nodes_add_clone(&launches->graph_nodes, node->id, node->original);
        return;
    }
    struct call_ref call = launches_open_call(launches, record->thread);
    if (!call.slice)
        return;
    launches_answer(call); /* a captured launch runs nothing */
    const struct open_span *span = innermost_span(host_thread(launches->host, record->thread));
    int64_t compiled_op = span ? span->compiled_op : 0;
    /* XLA builds an op into a graph, perhaps again and again, without running it. */
    if (compiled_op)
        current_detail(launches->host)->execs[span->exec].is_continued = true;
    graph_nodes_add(&launches->graph_nodes, launches->priced_ops, node->id, call.slice, call.index,
                    compiled_op);
}

void launches_add_device_error(struct launches *launches, const struct tape_record *record)
{
    struct map serials =
        call_ids_from(&launches->ids, slices_at(launches->host->slices, 0)->first_call);
    device_errors_add(&launches->errors, launches->host, &serials, record);
    map_free(&serials);
}

/* Whether the call with this id was in a slice that has closed. */
static bool is_late(const struct launches *launches, int64_t correlation)
{
    return launches->has_closed_calls && profile_input(profile_of(launches))->is_streamed &&
           (int32_t)((uint32_t)launches->last_closed_correlation - (uint32_t)correlation) >= 0;
}

bool launches_was_counted(const struct launches *launches, int64_t delivered, int64_t correlation,
                          int64_t start)
{
    return delivered <= launches->repeats_until &&
           (start < launches->resumed_at || is_late(launches, correlation));
}

/* The agent gives up on a kernel that holds back later records for long. Its record then has no
 * times, like those of the work that is queued behind it. */
static void follow_stuck(struct profile *profile, const struct tape_work *work,
                         struct call_ref call, bool is_timed)
{
    struct unended launch =
        describe_call(&call.slice->detail, &call.slice->detail.calls[call.index]);
    launch.kernel = work->name;
    launch.is_stuck = true;
    launch.device = work->device;
    launch.stream = work->stream;
    struct unended *same = NULL;
    array_for_each (row, profile->unfinished_launches) {
        row->is_overtaken |= is_timed && row->start < launch.start;
        same = row->device == launch.device && row->stream == launch.stream ? row : same;
    }
    if (is_timed && same && same->start < launch.start)
        arrdel(profile->unfinished_launches, same - profile->unfinished_launches);
    else if (!is_timed && same && launch.start < same->start)
        *same = launch;
    else if (!is_timed && !same && arrlen(profile->unfinished_launches) < LISTED_OLDEST)
        arrput(profile->unfinished_launches, launch);
}

void launches_add_work(struct launches *launches, const struct tape_record *delivery)
{
    const struct tape_work *record = &delivery->work;
    struct capture capture = graph_nodes_find(&launches->graph_nodes, record->graph_node);
    device_errors_add_work(&launches->errors, record, &capture);
    bool is_timed = record->duration >= 0 && record->start > 0;
    struct call_ref call =
        launches_find(launches, record->correlation, is_timed ? record->start : 0);
    if (call.slice) {
        launches_answer(call);
        int32_t *records = &call.slice->call_states[call.index].records;
        *records += *records < INT32_MAX;
        launches->answered_calls =
            MAX(launches->answered_calls, call.slice->first_call + call.index + 1);
        launches->delivered_at = MAX(launches->delivered_at, delivery->time);
        if (is_timed ? profile_of(launches)->unfinished_launches != NULL : record->held_at != 0)
            follow_stuck(profile_of(launches), record, call, is_timed);
    } else if (launches_was_counted(launches, delivery->time, record->correlation, record->start)) {
        return;
    }
    if (!is_timed) {
        profile_of(launches)->totals.untimed +=
            !launches->repeats_until || delivery->time > launches->repeats_until;
        if (call.slice)
            call.slice->has_untimed_work = true;
        /* A held record is read ahead of its time, and so perhaps of the error that it explains. */
        if (call.slice && record->held_at && record->start > 0)
            call.slice->call_states[call.index].has_never_ended = true;
        return;
    }
    if (!call.slice && is_late(launches, record->correlation))
        profile_add_loss(profile_of(launches), "late_device_records", 1);

    struct work work = {
        .kind = record->kind,
        .name = record->name,
        .device = record->device,
        .stream = record->stream,
        .start = record->start,
        .end = record->start + record->duration,
        .bytes = record->bytes,
        .from_device = record->from_device,
        .to_device = record->to_device,
        .call = call.index,
        .exec = NONE,
        .priced_op =
            call.slice ? priced_ops_of_work(launches->priced_ops, call.slice, call.index, &capture)
                       : 0,
    };
    memcpy(work.grid, record->grid, sizeof(work.grid));
    memcpy(work.block, record->block, sizeof(work.block));
    struct slice *slice = call.slice ? call.slice : slices_near(launches->host->slices, work.start);
    /* Most calls have one record, and growing from nothing would copy them several times over. */
    if (!slice->detail.work) {
        arrsetcap(slice->detail.work, arrlenu(slice->detail.calls));
        arrsetcap(slice->captures, arrlenu(slice->detail.calls));
    }
    arrput(slice->detail.work, work);
    arrput(slice->captures, capture);
}

void launches_close_slice(struct launches *launches, struct slice *slice)
{
    if (profile_input(profile_of(launches))->promises_kernels)
        missing_work_find(&launches->missing, slice);
    work_execs_assign(launches->host->nodes, slice);
    profile_of(launches)->totals.unfinished_launches += slice->awaited;
    int64_t first_open = slice->first_call + arrlen(slice->detail.calls);
    array_for_each (state, slice->call_states) {
        if (state->correlation == NONE)
            continue;
        call_ids_forget(&launches->ids, state->correlation, first_open);
        launches->last_closed_correlation = state->correlation;
        launches->has_closed_calls = true;
    }
    array_for_each (alias, slice->aliases)
        call_ids_forget(&launches->ids, *alias, first_open);
}

/* Calls are taken newest first. A wait for an event covers only what precedes that event, so
 * `events` gathers those that were waited for. */
static bool is_waited_for(struct launches *launches, const struct slice *slice, int64_t index,
                          const struct order *order, struct map *events)
{
    const struct call *call = &slice->detail.calls[index];
    if (order && order->role == TAPE_RECORDS_EVENT)
        return map_get(events, order->event, false);
    if (order && order->role == TAPE_HOST_WAITS && order->event) {
        map_put(events, order->event, true);
        return false;
    }
    return call->kind == TAPE_CALL_SYNC &&
           name_has(&launches->host->nodes->names, call->name, NAME_SYNCHRONIZE) &&
           host_thread(launches->host, call->thread)->open_call != slice->first_call + index;
}

/* CUPTI delivers in order. So if nothing comes while the job goes on launching and synchronising,
 * one of the oldest launches is stuck. `rows` are the launches without a record, newest first. */
static void mark_held_back(const struct launches *launches, struct unended *rows)
{
    int64_t since_delivery = 0, newest = 0;
    array_for_each (row, rows) {
        since_delivery += row->precedes_sync && row->start > launches->delivered_at;
        newest = MAX(newest, row->precedes_sync ? row->start : 0);
    }
    if (since_delivery <= MOST_LAUNCHES_BETWEEN_DELIVERIES ||
        newest - MAX(launches->delivered_at, arrlast(rows).start) <= LONGEST_DELIVERY_GAP_NS)
        return;
    for (int64_t i = arrlen(rows) - LISTED_OLDEST; i < arrlen(rows); i++)
        rows[i].is_overtaken = true;
}

/* The newest are listed, since a stuck kernel holds back the finished ones in its buffer too. */
void launches_list_unfinished(struct launches *launches)
{
    struct slices *slices = launches->host->slices;
    struct profile *profile = profile_of(launches);
    launches->missing.is_cut_short = profile->process.ending != ENDING_EXITED;
    for (int64_t i = 0; i < slices_count(slices); i++)
        missing_work_find(&launches->missing, slices_at(slices, i));
    struct unended *rows = NULL;
    struct map events = {0};
    bool precedes_sync = false;
    for (int64_t i = slices_count(slices) - 1; i >= 0; i--) {
        const struct slice *slice = slices_at(slices, i);
        struct routine_launch *places =
            slice->awaited ? routine_place_calls(&launches->host->routine, slice) : NULL;
        struct map orders = {0};
        array_for_each (order, slice->detail.orders)
            map_put(&orders, order->call, order - slice->detail.orders);
        for (int64_t index = arrlen(slice->detail.calls) - 1; index >= 0; index--) {
            int64_t order = map_get(&orders, index, NONE);
            struct unended row = describe_call(&slice->detail, &slice->detail.calls[index]);
            precedes_sync =
                precedes_sync ||
                is_waited_for(launches, slice, index,
                              order == NONE ? NULL : &slice->detail.orders[order], &events);
            row.kernel = slice->call_states[index].kernel;
            row.node = places ? places[index].node : row.node;
            row.source = places ? places[index].source : row.source;
            row.precedes_sync = precedes_sync;
            row.is_overtaken = slice->first_call + index + 1 < launches->answered_calls;
            if (slice->call_states[index].is_awaited)
                arrput(rows, row);
        }
        map_free(&orders);
        arrfree(places);
    }
    map_free(&events);
    /* While CUPTI is off, no launch has a record. */
    if (!profile_kernels_off_from(profile))
        mark_held_back(launches, rows);
    for (int64_t i = arrlen(rows) - 1; i >= 0; i--) {
        if (i < LISTED_NEWEST || (i >= arrlen(rows) - LISTED_OLDEST && rows[i].is_overtaken))
            arrput(profile->unfinished_launches, rows[i]);
    }
    arrfree(rows);
}

void launches_free(struct launches *launches)
{
    missing_work_free(&launches->missing);
    device_errors_free(&launches->errors);
    call_ids_free(&launches->ids);
    graph_nodes_free(&launches->graph_nodes);
}
