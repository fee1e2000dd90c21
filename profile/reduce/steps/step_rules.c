#include "profile/reduce/steps/step_rules.h"

static void watch_marker(struct step_finder *finder, const struct loop_event *event)
{
    if (event->span && !event->span->is_begin && is_outermost(event->span, SPAN_MARKER))
        cuts_end_marked_step(&finder->cuts, finder->now, event->span->thread, RULE_MARKER);
}

const struct rule marker_rule = {.id = RULE_MARKER, .watch = watch_marker};

/* Calls of steptape_step(). The first one puts this rule in use, and only then is it cut. */

static void watch_marks(struct step_finder *finder, const struct loop_event *event)
{
    finder->mark = event->record->kind == TAPE_STEP_MARK ? event->record : NULL;
}

static bool has_mark(const struct step_finder *finder)
{
    return finder->mark;
}

static void cut_at_mark(struct step_finder *finder)
{
    if (finder->mark)
        cuts_end_marked_step(&finder->cuts, finder->now, finder->mark->thread, RULE_MARKS);
    finder->mark = NULL;
}

static const struct rule marks_rule = {
    .id = RULE_MARKS, .watch = watch_marks, .applies = has_mark, .cut = cut_at_mark};

/* Optimizer steps, and the training calls of TensorFlow and JAX. */

/* The agent switches ops by its own count, so with other ends the wrong steps would have them. */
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
    /* Keys are made differently once steps are listed, and once graphs stand for the optimizer. */
    if (update.kind == UPDATE_CAPTURED ||
        (switches_as_asked(event->record) && !finder->updates.is_selecting)) {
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

/* The rule waits for some iterations at first, in case the job has marks or ranges. */
static bool has_updates(const struct step_finder *finder)
{
    int64_t iterations = arrlen(finder->ends[RULE_OPTIMIZER]);
    if (step_finder_uses(finder, RULE_PROFILER_STEP))
        return finder->ranges.has_update_outside;
    if (finder->is_forced || finder->follows_agent)
        return iterations;
    return iterations >= ITERATIONS_BEFORE_TRUST && !arrlen(finder->ranges.held);
}

static void settle_optimizer(struct step_finder *finder)
{
    (finder->is_final ? cycle_close : cycle_force)(&finder->optimizer);
}

static int64_t optimizer_undecided_from(const struct step_finder *finder)
{
    return cycle_undecided_from(&finder->optimizer);
}

static void forget_optimizer(struct step_finder *finder)
{
    cycle_clear(&finder->optimizer);
}

static const struct rule optimizer_rule = {
    .id = RULE_OPTIMIZER, /* its cuts say RULE_TRAINING_CALLS for those */
    .gives_way_to = RULE_BIT(RULE_MARKS),
    .watch = watch_optimizer,
    .applies = has_updates,
    .settle = settle_optimizer,
    .undecided_from = optimizer_undecided_from,
    .forget = forget_optimizer,
};

const struct rule *const step_rules[] = {
    &marker_rule,      &marks_rule,   &profiler_step_rule, &optimizer_rule, &loader_rule,
    &graph_calls_rule, &repeats_rule, &model_calls_rule,   &windows_rule,   NULL};
_Static_assert(sizeof(step_rules) <= sizeof((struct step_finder){0}.watching), "too many rules");

void step_rule_forget(struct step_finder *finder, const struct rule *rule)
{
    if (rule->forget)
        rule->forget(finder);
    arrfree(finder->ends[rule->id]);
}
