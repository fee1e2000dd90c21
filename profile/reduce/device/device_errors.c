#include "profile/reduce/device/device_errors.h"

#include "profile/reduce/host/span_nodes.h"

enum {
    MOST_CLOCK_ERROR_NS = 1000000
};

static int64_t small_key(struct device_errors *errors, int64_t key)
{
    return map_get_or_put(&errors->keys, key, map_size(&errors->keys));
}

static void add_graph_kernel(struct device_errors *errors, const struct earlier_call *launch,
                             string_id kernel, const struct capture *capture, bool is_running)
{
    struct graph_kernel fresh = {launch->graph, launch->place};
    fresh.place.kernel = kernel;
    fresh.place.is_in_graph = true;
    if (capture->node != NONE) {
        fresh.place.node = capture->node;
        fresh.place.source = capture->source;
        fresh.place.module = 0;
    }
    int64_t place = small_key(errors, pair_key(fresh.place.node, fresh.place.source));
    int64_t in_graph = small_key(errors, pair_key(small_key(errors, launch->graph), kernel));
    struct graph_kernel *known = array_at_key(
        errors->evidence.graph_kernels, &errors->graph_kernels, pair_key(place, in_graph), fresh);
    if (is_running)
        known->place.state = SUSPECT_RUNNING;
}

/* A time of `work` is 0 if it is unknown. */
static void add_record(struct device_errors *errors, struct earlier_call *call,
                       const struct work *work, const struct capture *capture)
{
    bool is_running = work->start && !work->end;
    call->has_record = true;
    call->is_running |= is_running;
    call->device = work->device;
    call->stream = work->stream < 0 ? NONE : work->stream;
    call->work_start = MAX(call->work_start, work->start);
    call->work_end = MAX(call->work_end, work->end);
    if (call->kind == TAPE_CALL_LAUNCH && !call->place.kernel)
        call->place.kernel = work->name;
    if (call->kind == TAPE_CALL_GRAPH && work->kind == TAPE_KERNEL)
        add_graph_kernel(errors, call, work->name, capture, is_running);
}

static struct earlier_call copy_call(struct host *host, const struct slice *slice, int64_t index,
                                     const struct routine_launch *place)
{
    const struct call *call = &slice->detail.calls[index];
    const struct call_state *state = &slice->call_states[index];
    bool is_open = host_thread(host, call->thread)->open_call == slice->first_call + index;
    /* A launch that failed or was captured has been answered without a record. */
    bool has_queued = state->is_awaited || state->is_unanswered || state->records;
    return (struct earlier_call){
        {state->kernel, call->name, place->node, place->module, place->source, .launches = 0},
        .kind = call->kind,
        .start = call->start,
        .end = is_open ? INT64_MAX : call->end,
        .slice = slice->number,
        .queue = state->queue,
        .context = state->context,
        .graph = state->graph,
        .role = state->has_drained_context ? TAPE_HOST_WAITS_FOR_CONTEXT : 0,
        .has_launched =
            has_queued && (call->kind == TAPE_CALL_LAUNCH || call->kind == TAPE_CALL_GRAPH),
        .has_record = state->records > 0,
        .is_running = state->has_never_ended,
        .work_start = state->has_never_ended ? call->start : 0,
        .device = NONE,
        .stream = NONE,
    };
}

static void copy_slice(struct device_errors *errors, struct host *host, const struct slice *slice)
{
    int64_t first = arrlen(errors->evidence.calls);
    struct routine_launch *places = routine_place_calls(&host->routine, slice);
    for (int64_t i = 0; i < arrlen(places); i++)
        arrput(errors->evidence.calls, copy_call(host, slice, i, &places[i]));
    arrfree(places);
    array_for_each (order, slice->detail.orders) {
        errors->evidence.calls[first + order->call].role = order->role;
        errors->evidence.calls[first + order->call].event = order->event;
    }
    array_for_each (work, slice->detail.work) {
        if (work->call != NONE)
            add_record(errors, &errors->evidence.calls[first + work->call], work,
                       &slice->captures[work - slice->detail.work]);
    }
}

/* While a graph is being captured, events only shape the graph and prove nothing. */
static void ignore_captured_events(struct earlier_call *calls, struct names *names)
{
    int64_t captures = 0;
    array_for_each (call, calls) {
        captures += name_has(names, call->place.call, NAME_CAPTURE_BEGIN) != 0;
        captures -= captures && name_has(names, call->place.call, NAME_CAPTURE_END);
        if (captures && call->role == TAPE_STREAM_WAITS)
            call->role = call->event = 0;
    }
}

static bool may_lack_calls(const struct host *host)
{
    const struct profile *profile = host->nodes->profile;
    bool lacks = profile_kernels_off_from(profile) != 0;
    for (int64_t i = 0; i < slices_count(host->slices); i++) {
        const struct slice *slice = slices_at(host->slices, i);
        lacks |= slice->has_gap || slice->had_kernels_off ||
                 array_find(work, slice->detail.work, work->call == NONE);
    }
    /* These launches have left the open slices without a record. */
    return lacks || profile->totals.unfinished_launches;
}

static void gather_evidence(struct device_errors *errors, struct host *host,
                            const struct map *serials, const struct tape_record *record)
{
    device_errors_free(errors);
    errors->has_evidence = true;
    errors->evidence.context = record->device_error.context;
    errors->evidence.device = MAX(record->device_error.device, NONE);
    for (int64_t i = 0; i < slices_count(host->slices); i++)
        copy_slice(errors, host, slices_at(host->slices, i));
    int64_t first_serial = slices_at(host->slices, 0)->first_call;
    struct map_entry *entries = map_entries(serials);
    array_for_each (entry, entries)
        map_put(&errors->indexes, entry->key, entry->value - first_serial);
    arrfree(entries);
    ignore_captured_events(errors->evidence.calls, &host->nodes->names);
    /* A launch that returns the error has queued nothing, unless it waited for its own kernel. */
    int64_t noticer = host_thread(host, record->thread)->open_call;
    int64_t index = noticer - first_serial;
    if (noticer != NONE && IS_INDEX(index, errors->evidence.calls) &&
        !record->device_error.is_blocking)
        errors->evidence.calls[index].has_launched = false;
}

/* Outside an op or a recorded call, the thread's last known line is an old one. */
static const struct exec *noticing_exec(struct host *host, uint32_t id)
{
    struct host_thread *thread = host_thread(host, id);
    bool is_known = thread->open_call != NONE || innermost_span(thread);
    int64_t exec = is_known ? span_nodes_place(host, thread, false).exec : NONE;
    return detail_exec(current_detail(host), exec);
}

void device_errors_add(struct device_errors *errors, struct host *host, const struct map *serials,
                       const struct tape_record *record)
{
    struct profile *profile = host->nodes->profile;
    struct device_error *known = &profile->device_error;
    const struct tape_device_error *error = &record->device_error;
    /* After a checkpoint, the same record may be read again. */
    bool is_news = !known->code || (!known->call && error->call) || known->time == record->time;
    if (!is_news || error->code <= 0)
        return;
    const struct exec *exec = noticing_exec(host, record->thread);
    *known = (struct device_error){error->code,
                                   error->name,
                                   record->time,
                                   error->call,
                                   exec->node,
                                   exec->source,
                                   .is_blocking = error->is_blocking != 0,
                                   .may_lack_suspects = may_lack_calls(host)};
    gather_evidence(errors, host, serials, record);
    suspects_list(profile, &host->nodes->names, &errors->evidence);
}

void device_errors_add_work(struct device_errors *errors, const struct tape_work *work,
                            const struct capture *capture)
{
    int64_t index =
        errors->has_evidence ? map_get(&errors->indexes, work->correlation, NONE) : NONE;
    int64_t start = MAX(work->start, 0);
    /* If the ids have restarted, this may be the work of an older call. */
    if (!IS_INDEX(index, errors->evidence.calls) ||
        (start && start < errors->evidence.calls[index].start - MOST_CLOCK_ERROR_NS))
        return;
    struct work times = {
        work->kind,   work->name, work->device,
        work->stream, start,      .end = start && work->duration >= 0 ? start + work->duration : 0};
    add_record(errors, &errors->evidence.calls[index], &times, capture);
}

void device_errors_note_success(struct device_errors *errors, struct profile *profile,
                                const struct call *call)
{
    const struct device_error *error = &profile->device_error;
    if (!error->code || error->call || call->start <= error->time ||
        (call->kind != TAPE_CALL_LAUNCH && call->kind != TAPE_CALL_SYNC))
        return;
    profile->device_error = (struct device_error){0};
    arrfree(profile->suspects);
    device_errors_free(errors);
}

void device_errors_finish(struct device_errors *errors, struct host *host)
{
    if (errors->has_evidence)
        suspects_list(host->nodes->profile, &host->nodes->names, &errors->evidence);
}

void device_errors_free(struct device_errors *errors)
{
    arrfree(errors->evidence.calls);
    arrfree(errors->evidence.graph_kernels);
    map_free(&errors->indexes);
    map_free(&errors->graph_kernels);
    map_free(&errors->keys);
    errors->has_evidence = false;
}
