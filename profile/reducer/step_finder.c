#include "profile/reducer/step_finder.h"

#include "profile/reducer/cuts.h"

enum {
    /* Optimizer steps are trusted after this many, unless an explicit mark has come by then. */
    ITERATIONS_BEFORE_TRUST = 16,
    /* A framework's set-up may be forced through this often before weaker rules get their turn. */
    MAX_SLOW_STARTS = 4,
    WINDOW_NS = 1000000000,
    MAX_WINDOWS_AT_ONCE = 1 << 20,
};

static void end_windows(struct step_finder *finder)
{
    /* Windows in which nothing happened are joined to the one before. */
    int64_t whole = (finder->now - finder->period_start) / WINDOW_NS;
    if (whole)
        cuts_end_step(finder, finder->period_start + whole * WINDOW_NS, RULE_WINDOWS);
}

static bool may_use(const struct step_finder *finder, enum step_rule weak_rule)
{
    return !finder->is_import && (!finder->rule || finder->rule == (int)weak_rule);
}

static bool has_weak_rule(const struct step_finder *finder)
{
    return finder->rule == RULE_LOADER || finder->rule == RULE_REPEATS ||
           finder->rule == RULE_MODEL_CALLS || finder->rule == RULE_GRAPH_CALLS ||
           finder->rule == RULE_WINDOWS;
}

static bool is_marked(const struct step_finder *finder)
{
    return finder->rule == RULE_MARKS || finder->rule == RULE_MARKER;
}

static bool may_set_apart(const struct step_finder *finder)
{
    return !finder->is_import && !has_weak_rule(finder) && !finder->open_step.is_step;
}

static void drop_weak_ends(struct step_finder *finder)
{
    cycle_clear(&finder->repeats);
    inference_drop_ends(&finder->inference);
    graph_calls_drop_ends(&finder->graph_calls);
}

static void on_repeat(struct step_finder *finder, int64_t key)
{
    if (!may_use(finder, RULE_REPEATS))
        return;
    cycle_add(&finder->repeats, key, finder->now);
    if (finder->rule == RULE_REPEATS)
        cuts_adopt(finder, &finder->repeats.ends, RULE_REPEATS);
}

static void watch_inference(struct step_finder *finder, const struct sighting *seen)
{
    struct inference *inference = &finder->inference;
    if (!may_use(finder, RULE_LOADER) && !may_use(finder, RULE_MODEL_CALLS))
        return;
    inference_watch(inference, seen);
    if (finder->rule == RULE_LOADER) {
        cuts_adopt(finder, &inference->batch_ends, RULE_LOADER);
        inference_drop_ends(inference);
    } else if (finder->rule == RULE_MODEL_CALLS) {
        cuts_adopt(finder, &inference->call_ends, RULE_MODEL_CALLS);
        arrfree(inference->batch_ends);
    }
}

static void watch_graph_calls(struct step_finder *finder, const struct sighting *seen)
{
    if (!may_use(finder, RULE_GRAPH_CALLS))
        return;
    graph_calls_watch(&finder->graph_calls, seen);
    if (finder->rule == RULE_GRAPH_CALLS)
        cuts_adopt(finder, &finder->graph_calls.ends, RULE_GRAPH_CALLS);
}

/* Ops go on and off by the agent's count, so with any other the wrong steps would have them. */
static void follow_agent(struct step_finder *finder, int64_t key, uint32_t thread)
{
    struct cycle *cycle = &finder->optimizer;
    if (arrlen(cycle->pending)) {
        cycle_add(cycle, key, finder->now);
        cuts_adopt(finder, &cycle->ends, RULE_OPTIMIZER);
        cycle_clear(cycle);
    }
    interludes_note_iteration(&finder->interludes, thread, finder->period_start, finder->now);
    if (finder->lead == TAPE_STEP_ENDS)
        cuts_end_step(finder, finder->now, RULE_OPTIMIZER);
    finder->lead = TAPE_NO_LEAD;
}

static void on_update(struct step_finder *finder, struct update update, uint32_t thread)
{
    struct cycle *cycle = &finder->optimizer;
    interludes_note_training(&finder->interludes, finder->now);
    if (is_marked(finder) || finder->open_step.is_step)
        return;
    if (has_weak_rule(finder))
        finder->rule = RULE_OPTIMIZER;
    drop_weak_ends(finder);
    if (finder->lead) {
        follow_agent(finder, update.key, thread);
        return;
    }
    if (update.kind == UPDATE_CONTINUED)
        cycle_prolong(cycle, finder->now);
    else if (update.kind == UPDATE_SKIPPED)
        cycle_add_expected(cycle, finder->now);
    else
        cycle_add(cycle, update.key, finder->now);
    interludes_note_iteration(&finder->interludes, thread, cycle_last_start(cycle), finder->now);
    if (finder->rule == RULE_OPTIMIZER || arrlen(cycle->ends) >= ITERATIONS_BEFORE_TRUST)
        cuts_adopt(finder, &cycle->ends, RULE_OPTIMIZER);
}

static void on_mark(struct step_finder *finder, uint32_t thread)
{
    cycle_clear(&finder->optimizer);
    drop_weak_ends(finder);
    if (finder->open_step.is_step)
        finder->next_number = finder->open_step.number;
    finder->open_step.is_step = false;
    cuts_end_marked_step(finder, thread, RULE_MARKS);
}

static void begin_step_range(struct step_finder *finder, const struct tape_span_begin *range)
{
    if (finder->rule == RULE_MARKS)
        return;
    /* A lone optimizer step between two ranges is part of neither, and no step of its own. */
    if (finder->rule != RULE_PROFILER_STEP || arrlen(finder->optimizer.ends) ||
        arrlen(finder->optimizer.pending) > 1) {
        cycle_close(&finder->optimizer);
        cuts_adopt(finder, &finder->optimizer.ends, RULE_OPTIMIZER);
    }
    cycle_clear(&finder->optimizer);
    drop_weak_ends(finder);
    interludes_drop(&finder->interludes, arrlen(finder->interludes.found));

    gaps_pass(finder->gaps, finder->now, &finder->next_number);
    struct cut before = finder->open_step.is_step ? finder->open_step : (struct cut){0};
    before.time = finder->now;
    before.is_waiting = before.is_step;
    cuts_add(finder, before);

    int64_t number =
        finder->is_import ? range->sequence : MAX(range->sequence, finder->next_number);
    finder->open_step = (struct cut){
        .is_step = true, .number = number, .rule = RULE_PROFILER_STEP, .range = range->id};
    finder->next_number = number + (number < INT64_MAX);
    finder->rule = RULE_PROFILER_STEP;
}

static void end_step_range(struct step_finder *finder, int64_t id)
{
    if (!finder->open_step.is_step || finder->open_step.range != id) {
        cuts_settle_waiting(finder, &id, finder->now);
        return;
    }
    finder->open_step.time = finder->open_step.step_end = finder->now;
    cuts_add(finder, finder->open_step);
    finder->open_step.is_step = false;
}

static void watch_updates(struct step_finder *finder, const struct sighting *seen)
{
    struct update update = updates_watch(&finder->updates, seen);
    if (update.kind == NO_UPDATE)
        return;
    /* A captured optimizer step runs nothing. From now on each launch of a graph stands for one. */
    if (finder->is_capturing_optimizer)
        cycle_close(&finder->optimizer);
    else
        on_update(finder, update, seen->thread);
    finder->is_capturing_optimizer = false;
}

static void on_span(struct step_finder *finder, const struct sighting *seen)
{
    finder->has_ops |= (seen->roles & (SEEN_OP | SEEN_GRAPH_NODE)) != 0;
    if (finder->has_ops_off)
        inference_note_unseen_work(&finder->inference);
    if ((!finder->has_ops_off || seen->roles & SEEN_CALL) && may_set_apart(finder))
        interludes_watch(&finder->interludes, seen);
    if (!finder->is_import)
        watch_updates(finder, seen);
    watch_inference(finder, seen);
    if (seen->roles & SEEN_CALL)
        watch_graph_calls(finder, seen);
    if (!seen->is_begin && seen->roles & SEEN_RANGE && !seen->inside)
        on_repeat(finder, pair_key(seen->thread, seen->span.name));
    if (!seen->is_begin && is_outermost(seen, SEEN_MARKER))
        cuts_end_marked_step(finder, seen->thread, RULE_MARKER);
}

static void watch_graphs(struct step_finder *finder, const struct tape_record *record)
{
    if (record->kind == TAPE_GRAPH_NODE &&
        lookout_inside(&finder->lookout, record->thread) & SEEN_OPTIMIZER_STEP) {
        finder->optimizer_is_in_graph = finder->is_capturing_optimizer = true;
    } else if (record->kind == TAPE_CALL_BEGIN && record->call.kind == TAPE_CALL_GRAPH) {
        finder->graph_launcher = record->thread;
        finder->graph_key = record->call.graph | INT64_MIN; /* negative, unlike any other key */
        inference_note_unseen_work(&finder->inference);
        if (!(lookout_inside(&finder->lookout, record->thread) & SEEN_OP))
            interludes_end(&finder->interludes, finder->now);
    } else if (record->kind == TAPE_CALL_END && finder->graph_launcher == record->thread) {
        finder->graph_launcher = 0;
        if (finder->optimizer_is_in_graph)
            on_update(finder, (struct update){UPDATE_NEW, finder->graph_key}, record->thread);
        else if (!lookout_inside(&finder->lookout, record->thread))
            on_repeat(finder, finder->graph_key);
    }
}

static void watch_marks(struct step_finder *finder, const struct tape_record *record)
{
    if (record->kind == TAPE_STEP_MARK)
        on_mark(finder, record->thread);
    else if (record->kind == TAPE_SPAN_BEGIN && record->span_begin.kind == TAPE_SPAN_STEP)
        begin_step_range(finder, &record->span_begin);
    else if (record->kind == TAPE_SPAN_END &&
             (finder->rule == RULE_PROFILER_STEP || finder->rule == RULE_MARKS))
        end_step_range(finder, record->span_end.id);
}

static void on_ops_switch(struct step_finder *finder, bool on)
{
    if (!finder->updates.is_plain && !is_marked(finder) && arrlen(finder->optimizer.pending)) {
        cycle_close(&finder->optimizer);
        cuts_adopt(finder, &finder->optimizer.ends, RULE_OPTIMIZER);
    }
    if (on && finder->has_ops_off)
        finder->interludes.forgotten_at = finder->now;
    finder->has_ops_off = !on;
    finder->updates.is_plain = true;
    finder->updates.has_lost_ops |= !on;
}

static void watch_recording(struct step_finder *finder, const struct tape_record *record)
{
    if (record->kind == TAPE_GAP) {
        /* The end of an open ProfilerStep#N may be among the lost. */
        finder->open_step.is_step &= record->thread != 0;
        gaps_add(&finder->gaps, finder->now, !record->thread);
    } else if (record->kind == TAPE_OPS) {
        on_ops_switch(finder, record->ops.on);
    } else if (record->kind == TAPE_STEP_COUNT && finder->trusts_step_counts) {
        if (record->step_count.lead != TAPE_STEP_GOES_ON)
            gaps_note_count(finder->gaps, finder->now, record->step_count.steps);
        finder->lead = finder->updates.is_plain ? record->step_count.lead : TAPE_NO_LEAD;
    }
}

static void follow_guide(struct step_finder *finder)
{
    const struct profile *guide = finder->guide;
    array_for_each (step, guide->steps) {
        if (step->start < finder->period_start)
            continue;
        if (step->start > finder->period_start)
            cuts_add(finder, (struct cut){.time = step->start});
        int64_t next_start = step < &arrlast(guide->steps) ? step[1].start : step->end;
        cuts_add(finder, (struct cut){.time = MIN(step->end, next_start),
                                      .is_step = true,
                                      .number = step->number,
                                      .rule = step->rule,
                                      .step_end = step->end});
    }
}

/* By its first record a tape has said which marker it was recorded with. */
void step_finder_begin(struct step_finder *finder)
{
    const struct profile *profile = finder->nodes->profile;
    finder->has_begun = true;
    finder->period_start = finder->now;
    finder->repeats.is_strict = true;
    finder->lookout.profile = profile;
    if (profile->process.step_marker) {
        step_marker_init(&finder->lookout.marker,
                         profile_text(profile, profile->process.step_marker));
        finder->rule = RULE_MARKER;
    }
    if (finder->guide)
        follow_guide(finder);
}

void step_finder_watch(struct step_finder *finder, const struct tape_record *record)
{
    /* An imported call's end comes straight after its begin, ahead of its time. */
    if (finder->is_import && record->kind == TAPE_CALL_END)
        return;
    finder->now = record->time;
    if (!finder->has_begun)
        step_finder_begin(finder);
    if (finder->guide)
        return;
    watch_recording(finder, record);
    if (finder->rule == RULE_WINDOWS)
        end_windows(finder);
    if (finder->rule != RULE_MARKER)
        watch_marks(finder, record);
    if (finder->is_import && finder->rule != RULE_MARKER)
        return;

    struct sighting seen;
    if (lookout_watch(&finder->lookout, record, &seen))
        on_span(finder, &seen);
    else if (record->kind == TAPE_CONTEXT && may_set_apart(finder) && !finder->has_ops_off)
        interludes_note_context(&finder->interludes, record);
    else
        watch_graphs(finder, record);
}

int64_t step_finder_decided_until(const struct step_finder *finder)
{
    if (finder->guide)
        return finder->now;
    if (!finder->rule && !finder->is_import)
        return finder->forced_at;
    int64_t cycles =
        MIN(cycle_undecided_from(&finder->optimizer), cycle_undecided_from(&finder->repeats));
    int64_t until = MIN(finder->now, cycles);
    if (finder->inference.last_op_end)
        until = MIN(until, finder->inference.last_op_end);
    if (may_set_apart(finder))
        until = MIN(until, interludes_undecided_from(&finder->interludes));
    return MAX(until, finder->forced_at);
}

static void fall_back_to_windows(struct step_finder *finder)
{
    for (int64_t end = MAX(finder->period_start, finder->forced_at) + WINDOW_NS;
         end <= finder->now && arrlen(finder->cuts) < MAX_WINDOWS_AT_ONCE; end += WINDOW_NS)
        cuts_end_step(finder, end, RULE_WINDOWS);
    finder->rule = RULE_WINDOWS;
}

/* The first that has seen a loop becomes the rule. */
static void force_weak_rules(struct step_finder *finder, bool is_final)
{
    struct inference *inference = &finder->inference;
    if (!finder->rule && arrlen(inference->batch_ends) > 1)
        cuts_adopt(finder, &inference->batch_ends, RULE_LOADER);
    if (!finder->rule) {
        graph_calls_choose(&finder->graph_calls);
        cuts_adopt(finder, &finder->graph_calls.ends, RULE_GRAPH_CALLS);
    }
    if (may_use(finder, RULE_REPEATS)) {
        cycle_force(&finder->repeats);
        cuts_adopt(finder, &finder->repeats.ends, RULE_REPEATS);
    }
    if (finder->rule == RULE_MODEL_CALLS || (!finder->rule && inference->call_ends)) {
        if (is_final || inference->has_left_model)
            inference_close(inference);
        cuts_adopt(finder, &inference->call_ends, RULE_MODEL_CALLS);
    }
    if (!finder->rule)
        fall_back_to_windows(finder);
    if (is_final && finder->rule == RULE_WINDOWS)
        cuts_end_step(finder, finder->now + 1, RULE_WINDOWS);
}

/* A long evaluation stays one: the last interlude is kept until training has resumed. */
static void force_interludes(struct step_finder *finder, bool is_final)
{
    struct interludes *interludes = &finder->interludes;
    int64_t count = arrlen(interludes->found);
    if (count && !is_final && arrlast(interludes->found).last_training == interludes->last_training)
        count--;
    if (finder->rule && may_set_apart(finder))
        cuts_add_leading_interludes(finder, count);
    interludes_drop(interludes, count);
}

void step_finder_force(struct step_finder *finder, bool is_final)
{
    cuts_settle_waiting(finder, NULL, 0);
    if (finder->is_import || finder->guide || !finder->has_begun)
        return;
    (is_final ? cycle_close : cycle_force)(&finder->optimizer);
    cuts_adopt(finder, &finder->optimizer.ends, RULE_OPTIMIZER);
    force_interludes(finder, is_final);

    if (finder->rule || is_final || !finder->has_ops ||
        arrlen(finder->graph_calls.pending) >= ITERATIONS_BEFORE_TRUST ||
        finder->slow_starts++ >= MAX_SLOW_STARTS)
        force_weak_rules(finder, is_final);
    if (finder->rule != RULE_REPEATS)
        cycle_clear(&finder->repeats);
    inference_drop_ends(&finder->inference);
    graph_calls_drop_ends(&finder->graph_calls);
    finder->forced_at = finder->now;
}

void step_finder_free(struct step_finder *finder)
{
    arrfree(finder->gaps);
    arrfree(finder->cuts);
    lookout_free(&finder->lookout);
    updates_free(&finder->updates);
    cycle_clear(&finder->optimizer);
    drop_weak_ends(finder);
    interludes_free(&finder->interludes);
}
