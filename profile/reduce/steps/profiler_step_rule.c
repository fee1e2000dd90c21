/* The rule that takes ProfilerStep#N ranges as steps. It holds them until it knows whether they
 * are.
 *
 * torch.profiler opens a range when it starts and at each step(), and closes the last one when it
 * stops. So its ranges may cover only a part of the run, and the last is usually no iteration. */
#include "profile/reduce/steps/step_rules.h"

enum {
    /* A range that has this many later ones is not looked for when a span ends. */
    MAX_OVERLAPPING = 8
};

static void track_ranges(struct step_ranges *ranges, const struct tape_record *record)
{
    const struct tape_span_begin *span = &record->span_begin;
    int64_t count = arrlen(ranges->held);
    if (record->kind == TAPE_SPAN_BEGIN && span->kind == TAPE_SPAN_STEP) {
        arrput(ranges->held,
               ((struct step_range){span->id, span->sequence, record->time, .end = INT64_MAX}));
        ranges->content_before = ranges->last_content;
        ranges->last_content = HOLDS_NOTHING;
    } else if (record->kind == TAPE_SPAN_END) {
        for (int64_t i = MAX(count - MAX_OVERLAPPING, 0); i < count; i++) {
            if (ranges->held[i].id == record->span_end.id && ranges->held[i].end == INT64_MAX)
                ranges->held[i].end = record->time;
        }
    } else if (record->kind == TAPE_GAP && !record->thread && step_ranges_are_open(ranges)) {
        arrlast(ranges->held).is_lost = true;
    }
}

static enum range_content content_of(const struct loop_event *event, bool is_selecting)
{
    const struct tape_record *record = event->record;
    const struct span_event *span = event->span;
    if (event->update.kind != NO_UPDATE)
        return HOLDS_UPDATE;
    /* Ranges with and without their ops must compare as equals. */
    if (is_selecting && record->kind == TAPE_BLOCK)
        return record->block.bytes > 0 ? HOLDS_WORK : HOLDS_NOTHING;
    if (!is_selecting && span && span->roles & SPAN_OP && span->context.module)
        return HOLDS_MODEL_CALL;
    bool is_launch = record->kind == TAPE_CALL_BEGIN && (record->call.kind == TAPE_CALL_LAUNCH ||
                                                         record->call.kind == TAPE_CALL_GRAPH);
    return is_launch || (span && span->roles & (SPAN_OP | SPAN_CALL)) ? HOLDS_WORK : HOLDS_NOTHING;
}

static void watch_ranges(struct step_finder *finder, const struct loop_event *event)
{
    struct step_ranges *ranges = &finder->ranges;
    if (ranges->has_update_outside)
        return;
    bool was_open = step_ranges_are_open(ranges);
    track_ranges(ranges, event->record);
    enum range_content content =
        content_of(event, finder->updates.is_selecting || finder->updates.ops_were_off);
    if (step_ranges_are_open(ranges))
        ranges->last_content = MAX(ranges->last_content, content);
    if (event->update.kind != NO_UPDATE && !was_open) {
        ranges->has_update_outside = true;
        arrfree(ranges->held);
    }
    /* Other rules may go on only from where the ranges stop. */
    if (finder->rule == &profiler_step_rule && was_open != step_ranges_are_open(ranges)) {
        for (const struct rule *const *rule = step_rules; *rule; rule++) {
            if (*rule != finder->rule)
                step_rule_forget(finder, *rule);
        }
    }
}

/* Whether some provisional rule shows that the ranges cover only a part of the job's loop. It does
 * not if each range has many of its ends and few lie outside, as with a warm-up. */
static bool ranges_miss_iterations(const struct step_finder *finder)
{
    const struct step_range *held = finder->ranges.held;
    for (const struct rule *const *rule = step_rules; *rule; rule++) {
        const int64_t *ends = (*rule)->is_provisional ? finder->ends[(*rule)->id] : NULL;
        int64_t inside = 0;
        array_for_each (end, ends) {
            int64_t begun = bisect(i, arrlen(held), held[i].start <= *end);
            inside += begun && *end <= held[begun - 1].end;
        }
        int64_t outside = arrlen(ends) - inside;
        if (inside && outside && (outside >= inside || inside <= arrlen(held)))
            return true;
    }
    return false;
}

/* Turning the profiler on for a while must not change the steps. So the ranges are used early only
 * where the optimizer could go on from them, or where no framework offers other steps. */
static bool ranges_cover_the_run(const struct step_finder *finder)
{
    int64_t ranges = arrlen(finder->ranges.held), iterations = arrlen(finder->ends[RULE_OPTIMIZER]);
    /* Where ops are switched, the agent has already gone by the ranges. */
    if (!ranges || finder->takes_given_steps || finder->updates.is_selecting)
        return ranges;
    if (finder->is_forced)
        return finder->has_optimizer ? ranges > 1 || iterations + finder->optimizer.count <= 1
                                     : !ranges_miss_iterations(finder);
    if (finder->has_optimizer)
        return iterations >= ITERATIONS_BEFORE_TRUST && llabs(ranges - iterations - 1) <= 1;
    return !finder->has_ops && ranges >= ITERATIONS_BEFORE_TRUST &&
           arrlen(finder->ends[RULE_REPEATS]) <= ranges && !ranges_miss_iterations(finder);
}

/* A last range with no update in it may be the start of an iteration that the optimizer ends. At
 * the end of the job it is a step, unless it has less in it than the one before. */
static void cut_ranges(struct step_finder *finder)
{
    struct step_ranges *ranges = &finder->ranges;
    bool is_last_a_step = finder->takes_given_steps || ranges->last_content == HOLDS_UPDATE ||
                          (finder->is_final && ranges->last_content >= ranges->content_before);
    cuts_take_ranges(&finder->cuts, ranges->held, finder->takes_given_steps, is_last_a_step);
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

const struct rule profiler_step_rule = {
    .id = RULE_PROFILER_STEP,
    .gives_way_to = TRAINING_RULES | INFERENCE_RULES, /* where the ranges stop */
    .watch = watch_ranges,
    .applies = ranges_cover_the_run,
    .cut = cut_ranges,
    .undecided_from = ranges_undecided_from,
    .forget = forget_ranges,
};
