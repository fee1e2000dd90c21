#include "profile/reduce/steps/step_rules.h"

enum {
    WINDOW_NS = 1000000000,
    MAX_WINDOWS_AT_ONCE = 1 << 20,
    /* A framework's set-up may fill the look-ahead this often before windows begin. */
    MAX_SLOW_STARTS = 4,
};

static int64_t found_by(const struct step_finder *finder, enum step_rule rule)
{
    return arrlen(finder->ends[rule]);
}

static void add_end(void *list, int64_t time)
{
    arrput(*(int64_t **)list, time);
}

/* The step marker, and steptape_step(). */

static void watch_marker(struct step_finder *finder, const struct loop_event *event)
{
    if (event->span && !event->span->is_begin && is_outermost(event->span, SPAN_MARKER))
        cuts_end_marked_step(&finder->cuts, finder->now, event->span->thread, RULE_MARKER);
}

static bool has_marker(const struct step_finder *finder, enum urgency urgency)
{
    (void)urgency;
    return finder->names->profile->process.step_marker;
}

static void watch_marks(struct step_finder *finder, const struct loop_event *event)
{
    if (event->record->kind == TAPE_STEP_MARK)
        finder->marking_thread = event->record->thread;
    finder->has_new_mark = event->record->kind == TAPE_STEP_MARK;
}

static bool has_marks(const struct step_finder *finder, enum urgency urgency)
{
    (void)urgency;
    return finder->has_new_mark;
}

static void cut_at_mark(struct step_finder *finder, enum urgency urgency)
{
    (void)urgency;
    if (finder->has_new_mark)
        cuts_end_marked_step(&finder->cuts, finder->now, finder->marking_thread, RULE_MARKS);
    finder->has_new_mark = false;
}

/* ProfilerStep#N ranges. */

static enum range_content content_of(const struct step_finder *finder,
                                     const struct loop_event *event)
{
    const struct span_event *span = event->span;
    if (event->update.kind != NO_UPDATE)
        return HOLDS_UPDATE;
    /* Ranges with and without their ops must compare as equals. */
    if (finder->updates.is_plain && event->record->kind == TAPE_BLOCK)
        return event->record->block.bytes > 0 ? HOLDS_WORK : HOLDS_NOTHING;
    if (!finder->updates.is_plain && span && span->roles & SPAN_OP && span->context.module)
        return HOLDS_MODEL_CALL;
    bool is_launch =
        event->record->kind == TAPE_CALL_BEGIN && (event->record->call.kind == TAPE_CALL_LAUNCH ||
                                                   event->record->call.kind == TAPE_CALL_GRAPH);
    return is_launch || (span && span->roles & (SPAN_OP | SPAN_CALL)) ? HOLDS_WORK : HOLDS_NOTHING;
}

static void watch_ranges(struct step_finder *finder, const struct loop_event *event)
{
    struct step_ranges *ranges = &finder->ranges;
    if (ranges->has_update_outside)
        return;
    bool was_open = step_ranges_are_open(ranges);
    step_ranges_watch(ranges, event->record);
    step_ranges_note(ranges, content_of(finder, event));
    if (event->update.kind != NO_UPDATE && !was_open) {
        ranges->has_update_outside = true;
        arrfree(ranges->held);
    }
    /* Other rules may go on only from where the ranges stop. */
    if (step_finder_uses(finder, RULE_PROFILER_STEP) && was_open != step_ranges_are_open(ranges)) {
        for (const struct rule *rule = finder->rule + 1; rule < step_rules + STEP_RULE_COUNT;
             rule++)
            step_rule_forget(finder, rule);
    }
}

static bool ranges_miss_inference(const struct step_finder *finder)
{
    bool miss = false;
    for (const struct rule *rule = step_rules; rule < step_rules + STEP_RULE_COUNT; rule++)
        miss |= rule->is_provisional && step_ranges_miss(&finder->ranges, finder->ends[rule->id]);
    return miss;
}

/* Turning the profiler on for a while must not change the steps. So the ranges are used early only
 * where the optimizer could go on from them, or where no framework offers other steps. */
static bool ranges_cover_the_run(const struct step_finder *finder, enum urgency urgency)
{
    int64_t ranges = arrlen(finder->ranges.held), iterations = found_by(finder, RULE_OPTIMIZER);
    /* Where ops are switched, the agent has already gone by the ranges. */
    if (!ranges || finder->takes_given_steps || finder->updates.is_plain)
        return ranges;
    if (urgency != NO_HURRY)
        return finder->has_optimizer ? ranges > 1 || iterations + finder->optimizer.count <= 1
                                     : !ranges_miss_inference(finder);
    if (finder->has_optimizer)
        return iterations >= ITERATIONS_BEFORE_TRUST && llabs(ranges - iterations - 1) <= 1;
    return !finder->has_ops && ranges >= ITERATIONS_BEFORE_TRUST &&
           found_by(finder, RULE_REPEATS) <= ranges && !ranges_miss_inference(finder);
}

static void cut_ranges(struct step_finder *finder, enum urgency urgency)
{
    struct step_ranges *ranges = &finder->ranges;
    /* With no update in it, the last may be the start of an iteration that the optimizer ends. */
    bool is_last_a_step = finder->takes_given_steps || ranges->last_content == HOLDS_UPDATE ||
                          (urgency == AT_THE_END && !step_ranges_end_with_remnant(ranges));
    cuts_take_ranges(&finder->cuts, &finder->ranges, finder->takes_given_steps, is_last_a_step);
}

static int64_t ranges_undecided_from(const struct step_finder *finder)
{
    const struct step_range *first = finder->ranges.held;
    return !arrlen(first) ? INT64_MAX : first->is_begun ? first->end : first->start;
}

static void forget_ranges(struct step_finder *finder)
{
    arrfree(finder->ranges.held);
}

/* Optimizer steps, and TensorFlow's training calls. */

/* Ops go on and off by the agent's count, so with any other the wrong steps would have them. */
static void follow_agent(struct step_finder *finder, const struct loop_event *event)
{
    struct cycle *cycle = &finder->optimizer;
    int64_t **ends = &finder->ends[RULE_OPTIMIZER];
    if (cycle->count)
        cycle_add(cycle, event->update.key, event->time);
    cycle_clear(cycle);
    non_steps_note_iteration(&finder->non_steps, event->update.thread,
                             arrlen(*ends) ? arrlast(*ends) : finder->cuts.last_end, event->time);
    if (finder->turn == TAPE_STEP_ENDS)
        arrput(*ends, event->time);
    finder->turn = TAPE_NO_TURNS;
    finder->follows_agent = true;
}

static void watch_optimizer(struct step_finder *finder, const struct loop_event *event)
{
    struct cycle *cycle = &finder->optimizer;
    struct update update = event->update;
    /* Keys are made differently once ops are switched, and once graphs stand for the optimizer. */
    if (update.kind == UPDATE_CAPTURED ||
        (event->record->kind == TAPE_OPS && !finder->updates.is_plain)) {
        finder->follows_agent |= event->record->kind == TAPE_OPS && cycle->count;
        cycle_close(cycle);
        return;
    }
    if (update.kind == NO_UPDATE ||
        (step_finder_uses(finder, RULE_PROFILER_STEP) && !finder->ranges.has_update_outside))
        return;
    if (finder->turn) {
        follow_agent(finder, event);
        return;
    }
    if (update.kind == UPDATE_CONTINUED)
        cycle_prolong(cycle, event->time);
    else if (update.kind == UPDATE_SKIPPED)
        cycle_add_expected(cycle, event->time);
    else
        cycle_add(cycle, update.key, event->time);
    non_steps_note_iteration(&finder->non_steps, update.thread, cycle_last_start(cycle),
                             event->time);
}

/* It waits a while at first, in case the job has marks or ranges. */
static bool has_updates(const struct step_finder *finder, enum urgency urgency)
{
    int64_t iterations = found_by(finder, RULE_OPTIMIZER);
    if (step_finder_uses(finder, RULE_PROFILER_STEP))
        return finder->ranges.has_update_outside;
    if (urgency != NO_HURRY || finder->follows_agent)
        return iterations;
    return iterations >= ITERATIONS_BEFORE_TRUST && !arrlen(finder->ranges.held);
}

static void settle_optimizer(struct step_finder *finder, enum urgency urgency)
{
    (urgency == AT_THE_END ? cycle_close : cycle_force)(&finder->optimizer);
}

static int64_t optimizer_undecided_from(const struct step_finder *finder)
{
    return cycle_undecided_from(&finder->optimizer);
}

static void forget_optimizer(struct step_finder *finder)
{
    cycle_clear(&finder->optimizer);
}

/* The weak rules, for loops without an optimizer. They are used only when the finder cannot wait.
 */

static bool has_loop(const struct step_finder *finder, enum urgency urgency, enum step_rule rule)
{
    /* A few calls after the last range are the job's wind-down. */
    int64_t fewest = step_finder_uses(finder, RULE_PROFILER_STEP) ? ITERATIONS_BEFORE_TRUST : 1;
    return urgency != NO_HURRY && found_by(finder, rule) >= fewest;
}

static bool is_past_set_up(const struct step_finder *finder, enum urgency urgency)
{
    return urgency == AT_THE_END || !finder->has_ops || finder->times_forced >= MAX_SLOW_STARTS;
}

static void watch_batches(struct step_finder *finder, const struct loop_event *event)
{
    if (event->span)
        inference_watch_batches(&finder->inference, event->span);
}

/* A job with a single batch has its loop elsewhere, but the look-ahead may hold only one of many.
 */
static bool has_batches(const struct step_finder *finder, enum urgency urgency)
{
    bool is_sure = found_by(finder, RULE_LOADER) > 1 ||
                   (urgency == OUT_OF_ROOM && (!finder->rule || finder->had_batch));
    return is_sure && has_loop(finder, urgency, RULE_LOADER);
}

static void forget_batches(struct step_finder *finder)
{
    finder->had_batch |= found_by(finder, RULE_LOADER) > 0;
}

static void watch_graph_calls(struct step_finder *finder, const struct loop_event *event)
{
    if (event->span && event->span->roles & SPAN_CALL)
        graph_calls_watch(&finder->graph_calls, event->span);
}

/* While the job goes on, a single call may be only its set-up. */
static bool has_graph_calls(const struct step_finder *finder, enum urgency urgency)
{
    bool is_sure = found_by(finder, RULE_GRAPH_CALLS) > 1 || is_past_set_up(finder, urgency);
    return is_sure && has_loop(finder, urgency, RULE_GRAPH_CALLS);
}

static void settle_graph_calls(struct step_finder *finder, enum urgency urgency)
{
    (void)urgency;
    graph_calls_choose(&finder->graph_calls);
}

static int64_t graph_calls_undecided_from(const struct step_finder *finder)
{
    return arrlen(finder->graph_calls.pending) ? finder->graph_calls.pending->end : INT64_MAX;
}

static void forget_graph_calls(struct step_finder *finder)
{
    arrfree(finder->graph_calls.pending);
    finder->graph_calls.chosen = 0;
}

static void watch_repeats(struct step_finder *finder, const struct loop_event *event)
{
    const struct span_event *span = event->span;
    /* Labels that share a name only because there are too many of them do not repeat. */
    if (span && !span->is_begin && span->roles & SPAN_RANGE && !span->inside)
        cycle_add(&finder->repeats,
                  span->is_folded ? mixed_key(span->thread, event->time)
                                  : pair_key(span->thread, span->span.name),
                  event->time);
    else if (event->graph)
        cycle_add(&finder->repeats, event->graph, event->time);
}

static bool has_repeats(const struct step_finder *finder, enum urgency urgency)
{
    return has_loop(finder, urgency, RULE_REPEATS);
}

static void settle_repeats(struct step_finder *finder, enum urgency urgency)
{
    (void)urgency;
    cycle_force(&finder->repeats);
}

static int64_t repeats_undecided_from(const struct step_finder *finder)
{
    return cycle_undecided_from(&finder->repeats);
}

static void forget_repeats(struct step_finder *finder)
{
    cycle_clear(&finder->repeats);
}

static void watch_model_calls(struct step_finder *finder, const struct loop_event *event)
{
    if (event->span)
        inference_watch_calls(&finder->inference, event->span);
}

static bool has_model_calls(const struct step_finder *finder, enum urgency urgency)
{
    return has_loop(finder, urgency, RULE_MODEL_CALLS);
}

/* A call is over if the job is, or if the model has not run for the whole look-ahead. */
static void settle_model_calls(struct step_finder *finder, enum urgency urgency)
{
    bool is_loop = found_by(finder, RULE_MODEL_CALLS) || step_finder_uses(finder, RULE_MODEL_CALLS);
    if (is_loop &&
        (urgency == AT_THE_END || finder->inference.last_op_end <= finder->decided_until))
        inference_close(&finder->inference);
}

static int64_t model_calls_undecided_from(const struct step_finder *finder)
{
    return finder->inference.last_op_end ? finder->inference.last_op_end : INT64_MAX;
}

static void forget_model_calls(struct step_finder *finder)
{
    finder->inference.last_op_end = 0;
}

/* Windows in which nothing happened are joined to the one before. */
static void watch_windows(struct step_finder *finder, const struct loop_event *event)
{
    int64_t whole = (event->time - finder->cuts.last_end) / WINDOW_NS;
    if (whole > 0 && step_finder_uses(finder, RULE_WINDOWS))
        arrput(finder->ends[RULE_WINDOWS], finder->cuts.last_end + whole * WINDOW_NS);
}

static bool needs_windows(const struct step_finder *finder, enum urgency urgency)
{
    return urgency != NO_HURRY && finder->input->is_streamed && is_past_set_up(finder, urgency);
}

static void cut_windows(struct step_finder *finder, enum urgency urgency)
{
    int64_t **ends = &finder->ends[RULE_WINDOWS];
    for (int64_t end = MAX(finder->cuts.last_end, finder->cuts.forced_at) + WINDOW_NS;
         urgency != NO_HURRY && end <= finder->now && arrlen(*ends) < MAX_WINDOWS_AT_ONCE;
         end += WINDOW_NS)
        arrput(*ends, end);
    if (urgency == AT_THE_END)
        arrput(*ends, finder->now + 1);
}

#define STRONG (RULE_BIT(RULE_MARKS) | RULE_BIT(RULE_OPTIMIZER))
#define WEAK                                                                                       \
    (RULE_BIT(RULE_LOADER) | RULE_BIT(RULE_GRAPH_CALLS) | RULE_BIT(RULE_REPEATS) |                 \
     RULE_BIT(RULE_MODEL_CALLS))

const struct rule step_rules[STEP_RULE_COUNT] = {
    {
        .id = RULE_MARKER,
        .watch = watch_marker,
        .applies = has_marker,
    },
    {
        .id = RULE_MARKS,
        .watch = watch_marks,
        .applies = has_marks,
        .cut = cut_at_mark,
    },
    {
        .id = RULE_PROFILER_STEP,
        .gives_way_to = STRONG | WEAK, /* where the ranges stop */
        .watch = watch_ranges,
        .applies = ranges_cover_the_run,
        .cut = cut_ranges,
        .undecided_from = ranges_undecided_from,
        .forget = forget_ranges,
    },
    {
        .id = RULE_OPTIMIZER, /* which is called RULE_TRAINING_CALLS in TensorFlow */
        .gives_way_to = RULE_BIT(RULE_MARKS),
        .watch = watch_optimizer,
        .applies = has_updates,
        .settle = settle_optimizer,
        .undecided_from = optimizer_undecided_from,
        .forget = forget_optimizer,
    },
    {
        .id = RULE_LOADER,
        .gives_way_to = STRONG,
        .is_provisional = true,
        .watch = watch_batches,
        .applies = has_batches,
        .forget = forget_batches,
    },
    {
        .id = RULE_GRAPH_CALLS,
        .gives_way_to = STRONG,
        .is_provisional = true,
        .watch = watch_graph_calls,
        .applies = has_graph_calls,
        .settle = settle_graph_calls,
        .undecided_from = graph_calls_undecided_from,
        .forget = forget_graph_calls,
    },
    {
        .id = RULE_REPEATS,
        .gives_way_to = STRONG | RULE_BIT(RULE_LOADER),
        .is_provisional = true,
        .watch = watch_repeats,
        .applies = has_repeats,
        .settle = settle_repeats,
        .undecided_from = repeats_undecided_from,
        .forget = forget_repeats,
    },
    {
        .id = RULE_MODEL_CALLS,
        .gives_way_to = STRONG | RULE_BIT(RULE_LOADER),
        .is_provisional = true,
        .watch = watch_model_calls,
        .applies = has_model_calls,
        .settle = settle_model_calls,
        .undecided_from = model_calls_undecided_from,
        .forget = forget_model_calls,
    },
    {
        .id = RULE_WINDOWS,
        .gives_way_to = STRONG | RULE_BIT(RULE_PROFILER_STEP) | WEAK,
        .is_provisional = true,
        .watch = watch_windows,
        .applies = needs_windows,
        .cut = cut_windows,
    },
};

void step_rules_init(struct step_finder *finder)
{
    finder->optimizer.on_end = finder->repeats.on_end = add_end;
    finder->optimizer.context = &finder->ends[RULE_OPTIMIZER];
    finder->repeats.context = &finder->ends[RULE_REPEATS];
    finder->repeats.is_strict = true;
    finder->inference.batch_ends = &finder->ends[RULE_LOADER];
    finder->inference.call_ends = &finder->ends[RULE_MODEL_CALLS];
    finder->graph_calls.ends = &finder->ends[RULE_GRAPH_CALLS];
}

const struct rule *step_rule_numbered(int64_t id)
{
    for (const struct rule *rule = step_rules; rule < step_rules + STEP_RULE_COUNT; rule++) {
        if (rule->id == (id == RULE_TRAINING_CALLS ? RULE_OPTIMIZER : id))
            return rule;
    }
    return NULL;
}

void step_rule_forget(struct step_finder *finder, const struct rule *rule)
{
    if (rule->forget)
        rule->forget(finder);
    arrfree(finder->ends[rule->id]);
}
