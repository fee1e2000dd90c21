#include "profile/reduce/reducer.h"

#include "profile/reduce/order/record_filter.h"
#include "profile/reduce/rows/merging.h"
#include "profile/reduce/stages.h"

/* A kernel can wait minutes for another rank, and holds its whole CUPTI buffer back meanwhile. So
 * past the horizon a slice still waits this long, unless records are piling up behind it. */
#define PATIENCE_NS (60 * REDUCER_HORIZON_NS)

/* For a further record of a call that has had one, while records are piling up. */
#define SHORT_HORIZON_NS (REDUCER_HORIZON_NS / 20)

#define RENAME_WAIT_NS INT64_C(1000000000)
#define NAME_WAIT_NS (30 * RENAME_WAIT_NS)

enum {
    MAX_RECORDS_BEHIND = 500000,
    MAX_RECORDS_BEHIND_RENAME = 100000,
    MAX_UNDECIDED_RECORDS = 1000000,
    MAX_SLICE_ITEMS = 1000000,
    MAX_UNSORTED_RECORDS = 4000000,
    MAX_PENDING_CHECKPOINTS = 4,
};

struct reducer *reducer_create(struct profile *profile, const struct reduce_options *options)
{
    struct reducer *reducer = must_calloc(1, sizeof(*reducer));
    reducer->profile = profile;
    reducer->options = *options;
    if (options->step_marker)
        profile->process.step_marker = strings_add_text(&profile->strings, options->step_marker);
    nodes_init(&reducer->nodes, profile);
    reducer->finder.names = &reducer->nodes.names;
    reducer->finder.input = profile_input(profile);
    reducer->finder.takes_given_steps =
        profile_input(profile)->gives_steps && !options->infers_steps;
    reducer->finder.guide = options->guide;
    reducer->finder.trusts_step_counts = !options->step_marker;
    reducer->host.nodes = &reducer->nodes;
    reducer->host.slices = &reducer->slices;
    reducer->launches.host = &reducer->host;
    reducer->host.contexts.nodes = &reducer->nodes;
    reducer->memory.profile = profile;
    reducer->memory.nodes = &reducer->nodes;
    reducer->memory.slices = &reducer->slices;
    reducer->memory.options = &reducer->options;
    reducer->driver_memory.tracker = &reducer->memory;
    reducer->driver_memory.launches = &reducer->launches;
    reducer->totals.nodes = &reducer->nodes;
    reducer->totals.sweep.profile = profile;
    reducer->totals.sweep.names = &reducer->nodes.names;
    reducer->kept_steps.profile = profile;
    reducer->kept_steps.asked_step = options->asked_step;
    return reducer;
}

static bool is_complete(const struct reducer *reducer, const struct slice *slice)
{
    bool is_far_behind = reducer->records - slice->records_at_end > MAX_RECORDS_BEHIND;
    /* Only the end of the next step tells which of its blocks are persistent. */
    if (!slice->has_ended ||
        (slices_current(&reducer->slices)->steps_before < slice->steps_before + 2 &&
         !is_far_behind))
        return false;
    if (!profile_input(reducer->profile)->is_streamed ||
        (!slice->awaited && !slice->open_calls && !slice->has_open_ended_calls))
        return true;
    int64_t waited = reducer->now - slice->detail.header.end;
    if (!slice_is_owed_records(slice))
        return waited > (is_far_behind ? SHORT_HORIZON_NS : REDUCER_HORIZON_NS);
    return waited > (is_far_behind ? REDUCER_HORIZON_NS : PATIENCE_NS);
}

static bool may_close_oldest(const struct reducer *reducer)
{
    const struct slices *slices = &reducer->slices;
    int64_t reach = slices_at(slices, 0)->cut.step_end;
    for (int64_t i = 0; i == 0 || slices_at(slices, i)->detail.header.start < reach; i++) {
        if (!is_complete(reducer, slices_at(slices, i)))
            return false;
    }
    return true;
}

void reducer_want_checkpoint(struct reducer *reducer, checkpoint_function *function, void *context)
{
    reducer->wants_checkpoint = true;
    reducer->on_checkpoint = function;
    reducer->checkpoint_context = context;
}

static void close_oldest(struct reducer *reducer, bool is_unfinished)
{
    struct slice *slice = slices_at(&reducer->slices, 0);
    launches_close_slice(&reducer->launches, slice);
    driver_memory_close_slice(&reducer->driver_memory, slice);
    totals_add_oldest(&reducer->totals, &reducer->slices);
    profile_add_loss(reducer->profile, "steps_without_rows", slice->cut.lost_steps);
    if (slice->ends_period) {
        kept_steps_offer(&reducer->kept_steps, slice, is_unfinished);
        merging_merge_old_rows(&reducer->totals.sweep);
    }
    reducer->pending_checkpoints -= slice->state != NULL;
    if (slice->state && reducer->on_checkpoint) {
        reducer_save_device_side(reducer, &slice->state);
        reducer->on_checkpoint(reducer->checkpoint_context, slice->cut.time, &slice->state);
    }
    slices_drop_oldest(&reducer->slices);
}

/* `cut` is NULL if the period goes on in the next slice. */
static void end_slice(struct reducer *reducer, int64_t time, const struct cut *cut)
{
    struct slice *slice = slices_current(&reducer->slices);
    slice->detail.header.end = time;
    slice->has_ended = true;
    slice->records_at_end = reducer->records;
    slice->ends_period = cut != NULL;
    if (cut)
        slice->cut = *cut;
    if (slice->cut.is_step)
        memory_tracker_end_step(&reducer->memory, false, slice->cut.number);
    host_next_slice(&reducer->host, time);
    struct slice *next = slices_current(&reducer->slices);
    next->lacks_ops = reducer->host.has_ops_off;
    memory_tracker_note_holdings(&reducer->memory, false, &next->detail);
    if (!cut) {
        next->keep = slice->keep;
        next->has_failed_request = slice->has_failed_request;
    } else if (reducer->wants_checkpoint && cut->is_step && cut->step_end == time &&
               reducer->pending_checkpoints < MAX_PENDING_CHECKPOINTS) {
        reducer_save_host_side(reducer, slice);
        reducer->wants_checkpoint = false;
        reducer->pending_checkpoints++;
    }
}

/* A step is a half-open interval: at its last instant it has only the ends of its spans. The end of
 * a thread borrows its time from another thread's record, which may be one of those. */
static bool comes_before(const struct cut *cut, const struct tape_record *record)
{
    if (record->kind == TAPE_CALL_END)
        return false;
    bool is_an_end = record->kind == TAPE_SPAN_END || record->kind == TAPE_THREAD_END;
    return cut->time < record->time || (cut->time == record->time && !is_an_end);
}

static void take_cut(struct reducer *reducer, const struct cut *cut)
{
    end_slice(reducer, reducer->now = MAX(reducer->now, cut->time), cut);
    cuts_take(&reducer->finder.cuts);
}

/* A module's name follows its first use: soon, unless the op is slow and Python has to wait. */
static bool awaits_name(struct reducer *reducer, const struct tape_record *record)
{
    int64_t module = record->kind == TAPE_CONTEXT ? record->context.module : 0;
    if (!module || !profile_input(reducer->profile)->is_streamed)
        return false;
    bool is_named = contexts_module_path(&reducer->host.contexts, module);
    if (is_named && reducer->undecided.count > MAX_RECORDS_BEHIND_RENAME)
        return false;
    return reducer->profile->process.last_time - record->time <
           (is_named ? RENAME_WAIT_NS : NAME_WAIT_NS);
}

static void apply_decided(struct reducer *reducer, int64_t until)
{
    for (const struct tape_record *record; (record = queue_front(&reducer->undecided));) {
        const struct cut *cut = cuts_next(&reducer->finder.cuts);
        if (cut && comes_before(cut, record)) {
            if (cut->is_waiting)
                break;
            take_cut(reducer, cut);
            continue;
        }
        if (record->kind != TAPE_CALL_END) {
            if (record->time >= until || (until != INT64_MAX && awaits_name(reducer, record)))
                break;
            reducer->now = record->time;
        }
        if (profile_input(reducer->profile)->is_streamed &&
            detail_size(&slices_current(&reducer->slices)->detail) >= MAX_SLICE_ITEMS)
            end_slice(reducer, reducer->now, NULL);
        reducer_apply(reducer, record);
        queue_pop(&reducer->undecided);
        reducer->records++;
        while (may_close_oldest(reducer))
            close_oldest(reducer, false);
    }
}

static void pass_on(struct reducer *reducer, const struct tape_record *record)
{
    if (!slices_count(&reducer->slices)) {
        reducer->profile->process.first_time = reducer->now = record->time;
        slices_open(&reducer->slices, record->time);
    }
    reducer->profile->process.last_time = MAX(reducer->profile->process.last_time, record->time);
    if (record->kind == TAPE_MODULE && record->module.path)
        contexts_name_module(&reducer->host.contexts, &record->module);
    step_finder_watch(&reducer->finder, record);
    queue_push(&reducer->undecided, record);
    bool is_full = reducer->undecided.count > MAX_UNDECIDED_RECORDS &&
                   profile_input(reducer->profile)->is_streamed;
    if (is_full)
        step_finder_force(&reducer->finder, false);
    apply_decided(reducer, is_full ? INT64_MAX : reducer->finder.decided_until);
}

void reducer_add_in_order(struct reducer *reducer, const struct tape_record *record)
{
    if (!record_filter_takes(reducer->profile, record))
        pass_on(reducer, record);
}

static bool is_before_checkpoint(const struct reducer *reducer, const struct tape_record *record)
{
    return record->time < reducer->resumed_at ||
           (record->time == reducer->resumed_at && reducer->resumed_at &&
            (record->kind == TAPE_SPAN_END || record->kind == TAPE_CALL_END ||
             record->kind == TAPE_STEP_MARK));
}

static void receive_sorted(void *context, struct tape_record *record)
{
    struct reducer *reducer = context;
    if (is_before_checkpoint(reducer, record))
        return;
    if (reducer->starts_with_gap) {
        reducer->starts_with_gap = false;
        pass_on(reducer,
                &(struct tape_record){TAPE_GAP, .time = reducer->resumed_at ? reducer->resumed_at
                                                                            : record->time});
    }
    /* Thread 0 is the reader's and the writer's own. */
    if (record->time < reducer->sorted_until && record->thread)
        profile_add_loss(reducer->profile, "late_host_records", 1);
    reducer->sorted_until = record->time = MAX(record->time, reducer->sorted_until);
    pass_on(reducer, record);
}

void reducer_add(struct reducer *reducer, const struct tape_record *record)
{
    if (record->kind == TAPE_PROCESS && !reducer->options.step_marker)
        reducer->profile->process.step_marker = record->process.step_marker;
    if (record_filter_takes(reducer->profile, record))
        return;
    if (record->kind == TAPE_WATERMARK) {
        reducer->profile->recording.seen_until = record->time;
        sorter_release(&reducer->sorter, record->time, receive_sorted, reducer);
        return;
    }
    if (record->kind == TAPE_END) {
        reducer->profile->process.stop_reason = record->end.reason;
        reducer->profile->process.ending = record->end.reason ? ENDING_STOPPED : ENDING_EXITED;
        return;
    }
    /* Damage has no time of its own: it lies after what was read before it. */
    if (record->kind == TAPE_GAP && !record->thread) {
        reducer->starts_with_gap |= reducer->newest_arrival <= reducer->resumed_at;
        if (!reducer->starts_with_gap)
            sorter_add(&reducer->sorter,
                       &(struct tape_record){TAPE_GAP, .time = reducer->newest_arrival});
        return;
    }
    reducer->newest_arrival = MAX(reducer->newest_arrival, record->time);
    sorter_add(&reducer->sorter, record);
    /* A thread that never finishes its record would hold the watermark for ever. */
    if (reducer->sorter.waiting > MAX_UNSORTED_RECORDS)
        sorter_release(&reducer->sorter, reducer->newest_arrival, receive_sorted, reducer);
}

static void close_everything(struct reducer *reducer)
{
    struct process *process = &reducer->profile->process;
    reducer->on_checkpoint = NULL;
    reducer->wants_checkpoint = false;
    step_finder_force(&reducer->finder, true);
    apply_decided(reducer, INT64_MAX);
    for (const struct cut *cut; (cut = cuts_next(&reducer->finder.cuts));)
        take_cut(reducer, cut);
    bool is_cut_short = process_input(process)->follows_process && process->ending != ENDING_EXITED;
    is_cut_short |= reducer->memory.has_job_failed;
    if (is_cut_short && process->ending != ENDING_STOPPED)
        host_list_open(&reducer->host);
    if (process_input(process)->promises_kernels)
        launches_list_unfinished(&reducer->launches);
    end_slice(reducer, MAX(reducer->now, process->last_time),
              &(struct cut){.retracts_steps = reducer->finder.cuts.must_retract});
    while (slices_count(&reducer->slices) > 1)
        close_oldest(reducer, slices_count(&reducer->slices) == 2 && is_cut_short);
    slices_drop_oldest(&reducer->slices);
}

/* In an import these are only the edges of the profiling window, and have keys of their own. */
static void count_missing_work(struct profile *profile)
{
    profile_add_loss(profile, "untimed_device_records", profile->totals.untimed);
    profile_add_loss(profile, "device_records_without_launch", profile->totals.without_launch);
    /* The last kernels of a running job are only on their way. */
    if (profile->process.ending == ENDING_RUNNING && !profile_kernels_off_from(profile))
        return;
    profile_add_loss(profile, "launches_without_kernel", profile->totals.unfinished_launches);
    array_for_each (step, profile->steps)
        profile_add_loss(profile, "steps_missing_kernels",
                         step->lacks_kernels ? step_weight(step) : 0);
}

void reducer_finish(struct reducer *reducer)
{
    sorter_release(&reducer->sorter, INT64_MAX, receive_sorted, reducer);
    if (slices_count(&reducer->slices))
        close_everything(reducer);
    if (reducer->profile->process.ending == ENDING_EXITED &&
        reducer->profile->process.exit_status == NONE)
        reducer->profile->process.exit_status = 0;
    memory_tracker_finish(&reducer->memory);
    totals_finish(&reducer->totals);
    kept_steps_finish(&reducer->kept_steps);
    if (profile_input(reducer->profile)->promises_kernels)
        count_missing_work(reducer->profile);
    reducer_free(reducer);
}

void reducer_free(struct reducer *reducer)
{
    while (slices_count(&reducer->slices))
        slices_drop_oldest(&reducer->slices);
    kept_steps_free(&reducer->kept_steps);
    totals_free(&reducer->totals);
    driver_memory_free(&reducer->driver_memory);
    memory_tracker_free(&reducer->memory);
    launches_free(&reducer->launches);
    host_free(&reducer->host);
    arrfree(reducer->slices.all);
    queue_free(&reducer->undecided);
    step_finder_free(&reducer->finder);
    sorter_free(&reducer->sorter);
    nodes_free(&reducer->nodes);
    free(reducer);
}
