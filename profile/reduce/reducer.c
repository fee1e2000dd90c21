#include "profile/reduce/reducer.h"

#include "profile/reduce/memory/health.h"
#include "profile/reduce/order/record_filter.h"
#include "profile/reduce/rows/merging.h"
#include "profile/reduce/stages.h"
#include "profile/reduce/time/hot_functions.h"
#include "profile/reduce/time/lost_stretches.h"

/* A kernel can wait minutes for another rank, and holds its whole CUPTI buffer back meanwhile. So
 * past the horizon a slice still waits this long, unless records are piling up behind it. */
#define PATIENCE_NS (60 * REDUCER_HORIZON_NS)

/* While records are piling up, a call that has had a record waits only this long for more. */
#define SHORT_HORIZON_NS (REDUCER_HORIZON_NS / 20)

/* How long a record waits for its module's new name, or for its first. */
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
    if (options->step_marker)
        profile->process.step_marker = strings_add_text(&profile->strings, options->step_marker);
    const struct input_traits *input = profile_input(profile);
    struct reducer *reducer = must_malloc(sizeof(*reducer));
    struct nodes *nodes = &reducer->nodes;
    *reducer = (struct reducer){
        .profile = profile,
        .input = input,
        .options = *options,
        .finder = {.names = &nodes->names,
                   .input = input,
                   .takes_given_steps = input->gives_steps && !options->infers_steps,
                   .known_steps = options->known_steps,
                   .trusts_step_counts = !options->step_marker},
        .host = {.nodes = nodes, .slices = &reducer->slices},
        .samples = {.host = &reducer->host},
        .collections = {&reducer->host},
        .priced_ops = {&reducer->host},
        .launches = {&reducer->host, &reducer->priced_ops, .missing.slices = &reducer->slices},
        .memory = {profile, nodes, &reducer->slices, .options = &reducer->options},
        .driver_memory = {.launches = &reducer->launches, .tracker = &reducer->memory},
        .totals = {.nodes = nodes,
                   .costs = {profile, .classifier.names.profile = profile},
                   .sweep = {.profile = profile, .names = &nodes->names}},
        .kept_steps = {.profile = profile, .asked_step = options->asked_step},
    };
    reducer->memory.garbage.collector = &reducer->collections.totals;
    nodes_init(nodes, profile);
    return reducer;
}

/* Checkpoints. */

void reducer_want_checkpoint(struct reducer *reducer, checkpoint_function *function, void *context)
{
    reducer->wants_checkpoint = true;
    reducer->on_checkpoint = function;
    reducer->checkpoint_context = context;
}

struct saved_reducer {
    int64_t time, steps_before;
    int64_t has_framework, has_gaps, has_ops_off, optimizer_began;
    /* save_device_side() fills in these three. */
    int64_t applied_until, has_closed_calls, last_closed_correlation;
    int64_t has_shapes;
};

/* The stages that follow the host are saved when a step's host side ends, and the others when its
 * slice closes. So each is saved as of that step. */
static void save_host_side(struct reducer *reducer, struct slice *slice)
{
    struct saved_reducer saved = {
        .time = slice->detail.header.end,
        .steps_before = slice->steps_before + 1,
        .has_framework = reducer->host.has_framework,
        .has_gaps = reducer->host.has_gaps,
        .has_ops_off = reducer->host.has_ops_off,
        .optimizer_began = reducer->memory.optimizer_began,
        .has_shapes = reducer->host.has_shapes,
    };
    state_put(&slice->state, STATE_REDUCER, saved);
    step_finder_save(&reducer->finder, &slice->cut, &slice->state);
    host_save(&reducer->host, &slice->state);
    collections_save(&reducer->collections, &slice->state);
    garbage_save(&reducer->memory.garbage, &slice->state);
    priced_ops_save(&reducer->priced_ops, &slice->state);
    graph_nodes_save(&reducer->launches.graph_nodes, &slice->state);
    driver_memory_save(&reducer->driver_memory, false, &slice->state);
    memory_tracker_save(&reducer->memory, false, &slice->state);
}

static void save_device_side(struct reducer *reducer, struct state_row **rows)
{
    struct saved_reducer *saved = (struct saved_reducer *)(*rows)->field;
    saved->applied_until = reducer->now;
    saved->has_closed_calls = reducer->launches.has_closed_calls;
    saved->last_closed_correlation = reducer->launches.last_closed_correlation;

    driver_memory_save(&reducer->driver_memory, true, rows);
    memory_tracker_save(&reducer->memory, true, rows);
    totals_save(&reducer->totals, rows);
    kept_steps_save(&reducer->kept_steps, rows);
}

/* Names in rows are used as indexes, as those in records are. */
static bool is_name(const struct profile *profile, string_id name)
{
    return name >= 0 && name <= strings_count(&profile->strings);
}

static bool has_sound_names(const struct profile *profile, const struct state_row *row)
{
    struct saved_span span;
    if (state_get(row, STATE_OPEN_SPAN, &span))
        return is_name(profile, span.name) && is_name(profile, span.domain);
    return row->kind != STATE_MODULE || is_name(profile, row->field[1]);
}

bool reducer_resume(struct reducer *reducer, const struct state_row *state)
{
    struct saved_reducer saved;
    if (!arrlen(state) || !state_get(state, STATE_REDUCER, &saved) || saved.time <= 0)
        return false;
    reducer->resumed_at = reducer->now = reducer->sorted_until = saved.time;
    reducer->host.has_framework = saved.has_framework;
    reducer->host.has_gaps = saved.has_gaps;
    reducer->host.has_ops_off = reducer->finder.has_ops_off = saved.has_ops_off;
    reducer->host.has_shapes = saved.has_shapes;
    reducer->memory.optimizer_began = saved.optimizer_began;
    reducer->launches.resumed_at = saved.time;
    reducer->launches.repeats_until = saved.applied_until;
    reducer->launches.has_closed_calls = saved.has_closed_calls;
    reducer->launches.last_closed_correlation = saved.last_closed_correlation;
    reducer->profile->process.last_time = saved.time;
    reducer->profile->process.ending = ENDING_UNKNOWN;

    slices_open(&reducer->slices, saved.time);
    struct slice *slice = slices_current(&reducer->slices);
    slice->steps_before = saved.steps_before;
    slice->lacks_ops = saved.has_ops_off;
    array_for_each (row, state) {
        if (!has_sound_names(reducer->profile, row) ||
            !graph_nodes_restore(&reducer->launches.graph_nodes, reducer->profile, row))
            return false;
        if (!garbage_restore(&reducer->memory.garbage, reducer->profile, row) ||
            !priced_ops_restore(&reducer->priced_ops, row))
            return false;
        collections_restore(&reducer->collections, row);
        step_finder_restore(&reducer->finder, row);
        host_restore(&reducer->host, row, saved.time);
        driver_memory_restore(&reducer->driver_memory, row);
        kept_steps_restore(&reducer->kept_steps, row);
    }
    if (!memory_tracker_restore(&reducer->memory, state) ||
        !totals_restore(&reducer->totals, state))
        return false;
    memory_tracker_note_holdings(&reducer->memory, false, &slice->detail);
    return true;
}

/* Cutting and closing slices. */

static bool is_complete(const struct reducer *reducer, const struct slice *slice)
{
    bool is_far_behind = reducer->records - slice->records_at_end > MAX_RECORDS_BEHIND;
    /* Only the end of the next step tells which of its blocks are persistent. */
    if (!slice->has_ended ||
        (slices_current(&reducer->slices)->steps_before < slice->steps_before + 2 &&
         !is_far_behind))
        return false;
    if (!reducer->input->is_streamed ||
        (!slice->awaited && !slice->open_calls && !slice->has_open_ended_calls))
        return true;
    int64_t waited = reducer->now - slice->detail.header.end;
    if (!slice_is_owed_records(slice))
        return waited > (is_far_behind ? SHORT_HORIZON_NS : REDUCER_HORIZON_NS);
    return waited > (is_far_behind ? REDUCER_HORIZON_NS : PATIENCE_NS);
}

/* If the oldest slice's step ends in a later slice, that one must be complete too. */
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

static void close_oldest(struct reducer *reducer, bool is_unfinished)
{
    struct slice *slice = slices_at(&reducer->slices, 0);
    launches_close_slice(&reducer->launches, slice);
    driver_memory_close_slice(&reducer->driver_memory, slice);
    health_close_slice(reducer->profile, slice);
    slice->detail.header.is_cut_short = is_unfinished;
    samples_close_slice(slice, reducer->profile);
    priced_ops_close_slice(slice);
    totals_add_oldest(&reducer->totals, &reducer->slices);
    slice->detail.header.lacks_kernels = slice_lacks_kernels(slice, reducer->profile);
    lost_stretches_drop_unsure(&slice->detail, reducer->profile);
    profile_add_loss(reducer->profile, "steps_without_rows", slice->cut.lost_steps);
    if (slice->ends_period) {
        kept_steps_offer(&reducer->kept_steps, slice, is_unfinished);
        merging_merge_old_rows(&reducer->totals.sweep);
    }
    reducer->pending_checkpoints -= slice->state != NULL;
    if (slice->state && reducer->on_checkpoint) {
        save_device_side(reducer, &slice->state);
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
    memory_tracker_end_step(&reducer->memory, false, slice);
    host_next_slice(&reducer->host, time);
    collections_next_slice(&reducer->collections, slice);
    struct slice *next = slices_current(&reducer->slices);
    next->lacks_ops = reducer->host.has_ops_off;
    memory_tracker_note_holdings(&reducer->memory, false, &next->detail);
    if (!cut) {
        next->keep = slice->keep;
        next->has_failed_request = slice->has_failed_request;
    } else if (reducer->wants_checkpoint && cut->is_step && cut->step_end == time &&
               !reducer->collections.is_running &&
               reducer->pending_checkpoints < MAX_PENDING_CHECKPOINTS) {
        save_host_side(reducer, slice);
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

/* Taking records in. */

/* A module's name follows its first use: soon, unless the op is slow and Python has to wait. */
static bool awaits_name(struct reducer *reducer, const struct tape_record *record)
{
    int64_t module = record->kind == TAPE_CONTEXT ? record->context.module : 0;
    if (!module || !reducer->input->is_streamed)
        return false;
    bool is_named = host_module_path(&reducer->host, module);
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
            reducer->now = tape_is_from_sampler(record->kind) ? reducer->now : record->time;
        }
        if (reducer->input->is_streamed &&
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
    /* These wait for their turn, but neither lengthen the run nor end a step. */
    if (tape_is_from_sampler(record->kind)) {
        if (slices_count(&reducer->slices))
            queue_push(&reducer->undecided, record);
        return;
    }
    if (!slices_count(&reducer->slices)) {
        reducer->profile->process.first_time = reducer->now = record->time;
        slices_open(&reducer->slices, record->time);
    }
    reducer->profile->process.last_time = MAX(reducer->profile->process.last_time, record->time);
    if (record->kind != TAPE_COLLECTOR)
        reducer->collections.totals.last_other_time = record->time;
    /* A module is named ahead of the records that wait, but forgotten only in their order. */
    if (record->kind == TAPE_MODULE && record->module.path)
        map_put(&reducer->host.module_paths, record->module.id, record->module.path);
    step_finder_watch(&reducer->finder, record);
    queue_push(&reducer->undecided, record);
    bool is_full = reducer->undecided.count > MAX_UNDECIDED_RECORDS && reducer->input->is_streamed;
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
                &(struct tape_record){TAPE_GAP, .time = reducer->resumed_at ?: record->time});
    }
    /* Records of thread 0 come from the tape's reader or writer, not from the job. */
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

/* Finishing. */

static void close_everything(struct reducer *reducer)
{
    struct process *process = &reducer->profile->process;
    reducer->on_checkpoint = NULL;
    reducer->wants_checkpoint = false;
    step_finder_force(&reducer->finder, true);
    apply_decided(reducer, INT64_MAX);
    for (const struct cut *cut; (cut = cuts_next(&reducer->finder.cuts));)
        take_cut(reducer, cut);
    bool is_cut_short = reducer->input->follows_process && process->ending != ENDING_EXITED;
    is_cut_short |= reducer->memory.has_job_failed;
    if (is_cut_short && process->ending != ENDING_STOPPED)
        host_list_open(&reducer->host);
    else
        arrfree(reducer->profile->thread_stacks);
    if (reducer->input->promises_kernels)
        launches_list_unfinished(&reducer->launches);
    device_errors_finish(&reducer->launches.errors, &reducer->host);
    end_slice(reducer, MAX(reducer->now, process->last_time),
              &(struct cut){.retracts_steps = reducer->finder.cuts.must_retract});
    while (slices_count(&reducer->slices) > 1)
        close_oldest(reducer, slices_count(&reducer->slices) == 2 && is_cut_short);
    slices_drop_oldest(&reducer->slices);
}

/* An import skips this, since it lacks work only at the edges of its profiling window. */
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
    struct process *process = &reducer->profile->process;
    sorter_release(&reducer->sorter, INT64_MAX, receive_sorted, reducer);
    if (slices_count(&reducer->slices))
        close_everything(reducer);
    if (process->ending == ENDING_EXITED && process->exit_status == NONE)
        process->exit_status = 0;
    memory_tracker_finish(&reducer->memory);
    garbage_finish(&reducer->memory.garbage, reducer->profile);
    if (reducer->collections.totals.is_recorded)
        reducer->profile->collector = reducer->collections.totals;
    totals_finish(&reducer->totals);
    hot_functions_finish(reducer->profile);
    kept_steps_finish(&reducer->kept_steps);
    if (reducer->input->promises_kernels)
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
    garbage_free(&reducer->memory.garbage);
    launches_free(&reducer->launches);
    priced_ops_free(&reducer->priced_ops);
    host_free(&reducer->host);
    arrfree(reducer->slices.all);
    queue_free(&reducer->undecided);
    step_finder_free(&reducer->finder);
    sorter_free(&reducer->sorter);
    nodes_free(&reducer->nodes);
    free(reducer);
}
