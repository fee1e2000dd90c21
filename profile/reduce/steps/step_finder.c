#include "profile/reduce/steps/step_finder.h"

#include "profile/reduce/steps/step_rules.h"

static bool is_provisional(const struct step_finder *finder)
{
    return finder->rule && finder->rule->is_provisional;
}

static bool may_watch(const struct step_finder *finder, const struct rule *rule)
{
    if (rule == finder->rule)
        return true;
    if (rule->id == RULE_MARKER || (rule->is_provisional && finder->has_optimizer) ||
        (finder->takes_given_steps && rule->id != RULE_PROFILER_STEP))
        return false;
    return !finder->rule || finder->rule->gives_way_to & RULE_BIT(rule->id);
}

/* Puts a rule in use, and lists those that go on watching. With NULL, the choice is open again. */
static void use(struct step_finder *finder, const struct rule *chosen)
{
    bool is_new = chosen != finder->rule;
    if (is_new && is_provisional(finder))
        cuts_retract(&finder->cuts, finder->decided_until);
    finder->rule = chosen;
    const struct rule **next = finder->watching;
    for (const struct rule *const *rule = step_rules; *rule; rule++) {
        /* What another rule has found so far lies within the chosen one's steps. */
        if (!may_watch(finder, *rule) || (chosen && *rule != chosen && is_new))
            step_rule_forget(finder, *rule);
        if (may_watch(finder, *rule))
            *next++ = *rule;
    }
    *next = NULL;
}

static void choose(struct step_finder *finder)
{
    for (const struct rule **rule = finder->watching; *rule; rule++) {
        if (*rule != finder->rule && (*rule)->applies(finder)) {
            use(finder, *rule);
            return;
        }
    }
}

static void cut(struct step_finder *finder)
{
    const struct rule *rule = finder->rule;
    if (!rule)
        return;
    if (rule->cut)
        rule->cut(finder);
    array_for_each (end, finder->ends[rule->id])
        cuts_end_step(&finder->cuts, *end, rule->id, rule->is_provisional);
    arrfree(finder->ends[rule->id]);
}

static int64_t undecided_from(const struct step_finder *finder)
{
    if (!finder->rule && !finder->takes_given_steps)
        return finder->cuts.forced_at;
    int64_t from = finder->now;
    if (!finder->takes_given_steps)
        from = MIN(from, cuts_undecided_from(&finder->cuts, is_provisional(finder)));
    for (const struct rule *const *rule = finder->watching; *rule; rule++) {
        if (arrlen(finder->ends[(*rule)->id]))
            from = MIN(from, finder->ends[(*rule)->id][0]);
        if ((*rule)->undecided_from)
            from = MIN(from, (*rule)->undecided_from(finder));
    }
    return MAX(from, finder->cuts.forced_at);
}

static bool looks_for_non_steps(const struct step_finder *finder)
{
    return !finder->takes_given_steps &&
           !(step_finder_uses(finder, RULE_PROFILER_STEP) && step_ranges_are_open(&finder->ranges));
}

/* A graph launch, or a span while nothing shows where Python is, may compute without any op being
 * recorded. */
static void note_unrecorded_work(struct batches *batches)
{
    batches->has_computed |= batches->fetcher != 0;
    batches->is_used = true;
}

static void read_span(struct step_finder *finder, struct loop_event *event)
{
    const struct span_event *span = event->span;
    finder->has_ops |= (span->roles & (SPAN_OP | SPAN_GRAPH_NODE)) != 0;
    bool is_blind = finder->has_ops_off && !finder->updates.has_glances;
    if (is_blind || (finder->has_ops_off && !finder->has_contexts))
        note_unrecorded_work(&finder->batches);
    if ((!is_blind || span->roles & SPAN_CALL) && looks_for_non_steps(finder))
        non_steps_watch(&finder->non_steps, span);
    event->update = updates_watch(&finder->updates, span);
    /* An optimizer that steps in the backward pass does so on autograd's thread. */
    event->update.thread = span->inside & SPAN_BACKWARD ? 0 : span->thread;
    if (event->update.kind != NO_UPDATE && finder->is_capturing_optimizer) {
        event->update.kind = UPDATE_CAPTURED;
        finder->is_capturing_optimizer = false;
    }
}

/* Once an optimizer's step has been captured, each launch of a graph stands for one. */
static void read_graphs(struct step_finder *finder, struct loop_event *event)
{
    const struct tape_record *record = event->record;
    if (record->kind == TAPE_GRAPH_NODE &&
        span_classifier_inside(&finder->classifier, record->thread) & NAME_OPTIMIZER_STEP) {
        finder->optimizer_is_in_graph = finder->is_capturing_optimizer = true;
    } else if (record->kind == TAPE_CALL_BEGIN && record->call.kind == TAPE_CALL_GRAPH) {
        finder->graph_launcher = record->thread;
        finder->graph_key = record->call.graph | INT64_MIN; /* negative, unlike any other key */
        finder->graph_key += !record->call.graph;           /* INT64_MIN means no key to a cycle */
        note_unrecorded_work(&finder->batches);
        if (!(span_classifier_inside(&finder->classifier, record->thread) &
              (SPAN_OP | SPAN_CALL | SPAN_GRAPH_NODE)))
            non_steps_end(&finder->non_steps, finder->now);
    } else if (record->kind == TAPE_CALL_END && finder->graph_launcher == record->thread) {
        finder->graph_launcher = 0;
        if (finder->optimizer_is_in_graph)
            event->update = (struct update){UPDATE_NEW, finder->graph_key, record->thread};
        else if (!span_classifier_inside(&finder->classifier, record->thread))
            event->graph = finder->graph_key;
    }
}

static void read_launch_without_ops(struct step_finder *finder, struct loop_event *event)
{
    const struct tape_record *record = event->record;
    if (!name_has(finder->names, record->call.kernel, NAME_SCALER_UPDATE) ||
        span_classifier_inside(&finder->classifier, record->thread) & NAME_OPTIMIZER_STEP)
        return;
    event->update = updates_watch_scaler(&finder->updates);
    event->update.thread = record->thread;
}

static void read_context(struct step_finder *finder, const struct tape_record *record)
{
    finder->has_contexts = true;
    if (!looks_for_non_steps(finder))
        return;
    if (!finder->has_ops_off)
        non_steps_note_context(&finder->non_steps, record);
    else if (step_finder_is_glance(finder, record) &&
             !(span_classifier_inside(&finder->classifier, record->thread) &
               (SPAN_OP | SPAN_BACKWARD | NAME_FETCH | NAME_OPTIMIZER_STEP | NAME_COMPILER)))
        non_steps_note_glance(&finder->non_steps, record);
}

/* Reads what the tape says of the recording itself, and not of the job's loop. */
static void read_recording(struct step_finder *finder, const struct tape_record *record)
{
    if (record->kind == TAPE_GAP) {
        cuts_note_gap(&finder->cuts, finder->now, !record->thread);
    } else if (record->kind == TAPE_JOB_ERROR) {
        finder->has_failed = true;
    } else if (record->kind == TAPE_OPS) {
        if (record->ops.on && finder->has_ops_off)
            finder->non_steps.forgotten_at = finder->now;
        finder->has_ops_off = finder->updates.has_ops_off = !record->ops.on;
        finder->updates.has_glances = record->ops.reason != TAPE_OPS_UNEXPLAINED;
        arrput(finder->cuts.ops_switches, ((struct ops_switch){finder->now, record->ops.on}));
        finder->updates.ops_were_off |= !record->ops.on;
    } else if (record->kind == TAPE_STEP_COUNT && finder->trusts_step_counts) {
        if (record->step_count.turn != TAPE_STEP_GOES_ON)
            cuts_note_count(&finder->cuts, finder->now, record->step_count.steps);
        finder->turn = finder->updates.is_selecting ? record->step_count.turn : TAPE_NO_TURNS;
    }
}

/* No provisional rule applies to a job that has an optimizer, whatever it did before. */
static void note_update(struct step_finder *finder, const struct loop_event *event)
{
    non_steps_note_training(&finder->non_steps, event->time);
    if (finder->has_optimizer)
        return;
    finder->has_optimizer = finder->updates.has_updated = true;
    use(finder, is_provisional(finder) ? NULL : finder->rule);
}

static void read_loop(struct step_finder *finder, struct loop_event *event, struct span_event *span)
{
    if (span_classifier_watch(&finder->classifier, event->record, span)) {
        event->span = span;
        read_span(finder, event);
    } else if (event->record->kind == TAPE_CONTEXT) {
        read_context(finder, event->record);
    } else if (event->record->kind == TAPE_CALL_BEGIN && event->record->call.kernel) {
        if (finder->has_ops_off)
            read_launch_without_ops(finder, event);
    } else {
        read_graphs(finder, event);
    }
    if (event->update.kind != NO_UPDATE && event->update.kind != UPDATE_CAPTURED)
        note_update(finder, event);
}

/* Until the finder is forced, only these can make a rule apply. */
static bool may_change_rule(const struct loop_event *event)
{
    const struct tape_record *record = event->record;
    return event->update.kind != NO_UPDATE || record->kind == TAPE_STEP_MARK ||
           record->kind == TAPE_OPS ||
           (record->kind == TAPE_SPAN_BEGIN && record->span_begin.kind == TAPE_SPAN_STEP);
}

static void read_known_step(struct step_finder *finder)
{
    const struct step *row;
    while ((row = row_walk_next(&finder->known_rows)) && (row->non_step || row->merged_count))
        continue;
    if ((finder->has_next_known = row != NULL))
        finder->next_known = *row;
}

/* This stops once a cut lies beyond `until`, since a run can have millions of steps. */
static void cut_known_steps(struct step_finder *finder, int64_t until)
{
    struct cuts *cuts = &finder->cuts;
    while (finder->has_next_known && cuts->period_start <= until) {
        struct step step = finder->next_known;
        read_known_step(finder);
        if (step.start < cuts->period_start)
            continue;
        if (step.start > cuts->period_start)
            cuts_add(cuts, (struct cut){.time = step.start});
        int64_t end = finder->has_next_known ? MIN(step.end, finder->next_known.start) : step.end;
        cuts_add(cuts, (struct cut){.time = end,
                                    .is_step = true,
                                    .number = step.number,
                                    .rule = step.rule,
                                    .step_end = step.end});
    }
}

static void add_end(void *list, int64_t time)
{
    arrput(*(int64_t **)list, time);
}

/* By its first record a tape has said which marker it was recorded with. `rule` may be NULL. */
static void begin(struct step_finder *finder, const struct rule *rule)
{
    finder->has_begun = true;
    finder->cuts.first_time = finder->cuts.period_start = finder->cuts.last_end = finder->now;
    finder->cuts.non_steps = &finder->non_steps;
    finder->cuts.updates = &finder->updates;
    finder->optimizer.on_end = finder->repeats.on_end = add_end;
    finder->optimizer.context = &finder->ends[RULE_OPTIMIZER];
    finder->repeats.context = &finder->ends[RULE_REPEATS];
    finder->repeats.is_strict = true;
    span_classifier_init(&finder->classifier, finder->names);
    use(finder, finder->names->profile->process.step_marker ? &marker_rule : rule);
    if (finder->known_steps) {
        finder->known_rows = row_walk_begin(finder->known_steps, finder->now);
        read_known_step(finder);
    }
}

void step_finder_watch(struct step_finder *finder, const struct tape_record *record)
{
    /* An imported call's end comes straight after its begin, ahead of its time. */
    if (finder->input->is_streamed || record->kind != TAPE_CALL_END)
        finder->now = record->time;
    if (!finder->has_begun)
        begin(finder, NULL);
    if (finder->known_steps) {
        cut_known_steps(finder, finder->now);
        finder->decided_until = finder->now;
        return;
    }

    struct span_event span;
    struct loop_event event = {.record = record, .time = record->time};
    read_recording(finder, record);
    if (!finder->takes_given_steps || step_finder_uses(finder, RULE_MARKER))
        read_loop(finder, &event, &span);
    if (record->kind == TAPE_SPAN_END)
        cuts_settle_waiting(&finder->cuts, &record->span_end.id, finder->now);

    for (const struct rule **rule = finder->watching; *rule; rule++)
        (*rule)->watch(finder, &event);
    finder->updates.is_selecting |= switches_as_asked(record);
    if (may_change_rule(&event))
        choose(finder);
    cut(finder);
    finder->decided_until = undecided_from(finder);
}

/* The batches and model calls of such a job were only the start of a first step. */
static bool died_before_training(const struct step_finder *finder)
{
    const struct updates *updates = &finder->updates;
    int64_t last_call_end = finder->model_calls.last_call_end;
    bool has_died = finder->has_failed || finder->names->profile->process.ending == ENDING_CUT_OFF;
    bool is_in_first_forward = updates->training_forward_since > last_call_end;
    bool only_prefetched =
        finder->batches.fetcher && !finder->batches.has_finished && !last_call_end;
    return has_died && finder->input->follows_process && !updates->has_updated &&
           (updates->is_training || is_in_first_forward || only_prefetched) &&
           (!finder->rule || is_provisional(finder));
}

void step_finder_force(struct step_finder *finder, bool is_final)
{
    if (is_final)
        cut_known_steps(finder, INT64_MAX);
    if (finder->known_steps || !finder->has_begun)
        return;
    if (is_final && died_before_training(finder)) {
        use(finder, NULL);
        return;
    }
    finder->is_forced = true;
    finder->is_final = is_final;
    for (const struct rule **rule = finder->watching; *rule; rule++) {
        if ((*rule)->settle)
            (*rule)->settle(finder);
    }
    choose(finder);
    cut(finder);
    finder->is_forced = finder->is_final = false;
    cuts_force(&finder->cuts, finder->rule && !is_provisional(finder) && !finder->takes_given_steps,
               is_final);

    /* The other rules' ends are about to be passed. */
    for (const struct rule **rule = finder->watching; *rule; rule++) {
        if (*rule != finder->rule)
            step_rule_forget(finder, *rule);
    }
    finder->decided_until = finder->cuts.forced_at = finder->now;
    finder->times_forced++;
}

void step_finder_free(struct step_finder *finder)
{
    for (const struct rule *const *rule = step_rules; *rule; rule++)
        step_rule_forget(finder, *rule);
    cuts_free(&finder->cuts);
    map_free(&finder->top_level_ranges);
    span_classifier_free(&finder->classifier);
    updates_free(&finder->updates);
    non_steps_free(&finder->non_steps);
}

/* A checkpoint stores this member by member. */
struct saved_finder {
    int64_t time, rule, next_number;
    int64_t has_ops, optimizer_is_in_graph, is_selecting, ops_were_off;
    int64_t trainer, autograd_thread;
    int64_t chosen_call;
    int64_t is_training, has_updated, has_optimizer, has_modules;
    int64_t has_glances, model_thread, model_key, model_site;
};

void step_finder_save(const struct step_finder *finder, const struct cut *cut,
                      struct state_row **rows)
{
    struct saved_finder saved = {
        .time = cut->time,
        .rule = cut->rule,
        .next_number = cut->number + 1,
        .has_ops = finder->has_ops,
        .optimizer_is_in_graph = finder->optimizer_is_in_graph,
        .is_selecting = finder->updates.is_selecting,
        .ops_were_off = finder->updates.ops_were_off,
        .trainer = finder->non_steps.trainer,
        .autograd_thread = finder->non_steps.autograd_thread,
        .chosen_call = finder->graph_calls.chosen,
        .is_training = finder->updates.is_training,
        .has_updated = finder->updates.has_updated,
        .has_optimizer = finder->has_optimizer,
        .has_modules = finder->batches.has_modules,
        .has_glances = finder->updates.has_glances,
        .model_thread = finder->model_calls.thread,
        .model_key = finder->model_calls.key,
        .model_site = finder->model_calls.site,
    };
    state_put(rows, STATE_FINDER, saved);
    state_put_map(rows, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
    recurrence_save(&finder->non_steps.recurrence, rows);
}

static void restore(struct step_finder *finder, const struct saved_finder *saved)
{
    int64_t id = saved->rule == RULE_TRAINING_CALLS ? RULE_OPTIMIZER : saved->rule;
    const struct rule *rule = NULL;
    for (const struct rule *const *each = step_rules; *each; each++)
        rule = (*each)->id == id ? *each : rule;
    struct non_steps *non_steps = &finder->non_steps;
    finder->now = finder->cuts.forced_at = finder->cuts.taken_until = saved->time;
    finder->has_optimizer =
        rule && !rule->is_provisional && (saved->has_optimizer || rule->id == RULE_OPTIMIZER);
    begin(finder, rule);
    finder->cuts.next_number = saved->next_number;
    finder->has_ops = saved->has_ops;
    finder->cuts.starts_with_ops_off = finder->has_ops_off;
    finder->optimizer_is_in_graph = saved->optimizer_is_in_graph;
    finder->graph_calls.chosen = saved->chosen_call;
    finder->batches.has_modules = saved->has_modules;
    finder->model_calls = (struct model_calls){(uint32_t)saved->model_thread, saved->model_key,
                                               saved->model_site, .last_call_end = saved->time};
    finder->updates.has_ops_off = finder->has_ops_off;
    finder->updates.has_glances = saved->has_glances;
    finder->ranges.last_content = finder->has_optimizer ? HOLDS_UPDATE : HOLDS_NOTHING;
    finder->updates.is_by_calls = saved->rule == RULE_TRAINING_CALLS;
    finder->updates.is_selecting = saved->is_selecting;
    finder->updates.ops_were_off = saved->ops_were_off;
    finder->updates.is_training = saved->is_training;
    finder->updates.has_updated = saved->has_updated;
    non_steps->autograd_thread = saved->autograd_thread;
    /* Provisional steps may be those of an evaluation that precedes all training. */
    if (rule && rule->is_provisional)
        return;
    non_steps->recurrence.iterations = RECURRENCE_WINDOW;
    non_steps->forgotten_at = non_steps->calls_forgotten_at = saved->time;
    non_steps_note_training(non_steps, saved->time);
    non_steps_note_iteration(non_steps, (uint32_t)saved->trainer, 0, saved->time);
}

void step_finder_restore(struct step_finder *finder, const struct state_row *row)
{
    struct saved_finder saved;
    struct saved_span open;
    struct span_event span;
    state_get_map(row, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
    recurrence_restore(&finder->non_steps.recurrence, row);
    if (state_get(row, STATE_FINDER, &saved) && !finder->has_begun) {
        restore(finder, &saved);
    } else if (finder->has_begun && state_get(row, STATE_OPEN_SPAN, &open)) {
        struct tape_record record = saved_span_record(&open, finder->now);
        span_classifier_watch(&finder->classifier, &record, &span);
    }
}
