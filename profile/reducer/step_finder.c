#include "profile/reducer/step_finder.h"

enum {
    /* Optimizer steps are trusted after this many, unless an explicit mark has come by then. */
    ITERATIONS_BEFORE_TRUST = 16,
    /* A framework's set-up may be forced through this often before weaker rules get their turn. */
    MAX_SLOW_STARTS = 4,
    WINDOW_NS = 1000000000,
    MAX_WINDOWS_AT_ONCE = 1 << 20,
    GRAPH_KEY = -1,
};

static void add_cut(struct step_finder *finder, struct cut cut)
{
    arrput(finder->cuts, cut);
    finder->period_start = cut.time;
}

static void end_step(struct step_finder *finder, int64_t time, enum step_rule rule)
{
    finder->rule = rule;
    add_cut(finder, (struct cut){.time = time,
                                 .is_step = true,
                                 .number = finder->next_number++,
                                 .rule = rule,
                                 .step_end = time});
}

static void adopt(struct step_finder *finder, struct cycle *cycle, enum step_rule rule)
{
    array_for_each (end, cycle->ends)
        end_step(finder, *end, rule);
    arrfree(cycle->ends);
}

static void end_windows(struct step_finder *finder)
{
    /* Windows in which nothing happened are joined to the one before. */
    int64_t whole = (finder->now - finder->period_start) / WINDOW_NS;
    if (whole)
        end_step(finder, finder->period_start + whole * WINDOW_NS, RULE_WINDOWS);
}

static bool may_use_repeats(const struct step_finder *finder)
{
    return !finder->only_ranges && (!finder->rule || finder->rule == RULE_REPEATS);
}

static void on_repeat(struct step_finder *finder, int64_t key)
{
    if (!may_use_repeats(finder))
        return;
    cycle_add(&finder->repeats, key, finder->now);
    if (finder->rule == RULE_REPEATS)
        adopt(finder, &finder->repeats, RULE_REPEATS);
}

static void on_optimizer(struct step_finder *finder, int64_t key)
{
    if (finder->only_ranges || finder->rule == RULE_MARKS || finder->open_step.is_step)
        return;
    if (finder->rule == RULE_REPEATS || finder->rule == RULE_WINDOWS)
        finder->rule = RULE_OPTIMIZER;
    cycle_clear(&finder->repeats);
    cycle_add(&finder->optimizer, key, finder->now);
    if (finder->rule == RULE_OPTIMIZER || arrlen(finder->optimizer.ends) >= ITERATIONS_BEFORE_TRUST)
        adopt(finder, &finder->optimizer, RULE_OPTIMIZER);
}

static void settle_waiting_cuts(struct step_finder *finder, const int64_t *range, int64_t end)
{
    for (int64_t i = finder->cuts_taken; i < arrlen(finder->cuts); i++) {
        struct cut *cut = &finder->cuts[i];
        if (cut->is_waiting && (!range || cut->range == *range)) {
            cut->is_waiting = false;
            cut->step_end = end ? end : cut->time;
        }
    }
}

static void on_mark(struct step_finder *finder)
{
    cycle_clear(&finder->optimizer);
    cycle_clear(&finder->repeats);
    if (finder->open_step.is_step)
        finder->next_number = finder->open_step.number;
    finder->open_step.is_step = false;
    end_step(finder, finder->now, RULE_MARKS);
}

static void begin_step_range(struct step_finder *finder, const struct tape_span_begin *range)
{
    if (finder->rule == RULE_MARKS)
        return;
    /* A lone optimizer step between two ranges is part of neither, and no step of its own. */
    if (finder->rule != RULE_PROFILER_STEP || arrlen(finder->optimizer.ends)) {
        cycle_close(&finder->optimizer, false);
        adopt(finder, &finder->optimizer, RULE_OPTIMIZER);
    }
    cycle_clear(&finder->optimizer);
    cycle_clear(&finder->repeats);

    struct cut before = finder->open_step.is_step ? finder->open_step : (struct cut){0};
    before.time = finder->now;
    before.is_waiting = before.is_step;
    add_cut(finder, before);

    int64_t number =
        finder->only_ranges ? range->sequence : MAX(range->sequence, finder->next_number);
    finder->open_step = (struct cut){
        .is_step = true, .number = number, .rule = RULE_PROFILER_STEP, .range = range->id};
    finder->next_number = number + (number < INT64_MAX);
    finder->rule = RULE_PROFILER_STEP;
}

static void end_step_range(struct step_finder *finder, int64_t id)
{
    if (!finder->open_step.is_step || finder->open_step.range != id) {
        settle_waiting_cuts(finder, &id, finder->now);
        return;
    }
    finder->open_step.time = finder->open_step.step_end = finder->now;
    add_cut(finder, finder->open_step);
    finder->open_step.is_step = false;
}

static int64_t change_depth(struct step_finder *finder, uint32_t thread, int change)
{
    int64_t depth = map_get(&finder->depths, thread, 0);
    map_put(&finder->depths, thread, MAX(depth + change, 0));
    return depth;
}

static bool is_inside_optimizer(const struct step_finder *finder, uint32_t thread)
{
    array_for_each (open, finder->optimizers) {
        if (open->thread == thread)
            return true;
    }
    return false;
}

static void on_begin(struct step_finder *finder, const struct tape_record *record)
{
    const struct tape_span_begin *span = &record->span_begin;
    if (span->kind == TAPE_SPAN_STEP) {
        begin_step_range(finder, span);
        return;
    }
    finder->has_ops |= span->kind == TAPE_SPAN_OP;
    struct watched watched = {span->id, span->name, record->thread};
    if (span->kind == TAPE_SPAN_LABEL && !finder->only_ranges &&
        nodes_traits(finder->nodes, span->name) & TRAIT_OPTIMIZER_STEP &&
        !is_inside_optimizer(finder, record->thread))
        arrput(finder->optimizers, watched);

    watched.key = pair_key(record->thread, span->name);
    if (may_use_repeats(finder) && change_depth(finder, record->thread, 1) == 0 &&
        (span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE))
        arrput(finder->top_ranges, watched);
}

static bool take_watched(struct watched *spans, int64_t id, int64_t *key)
{
    array_for_each (span, spans) {
        if (span->id == id) {
            *key = span->key;
            arrdelswap(spans, span - spans);
            return true;
        }
    }
    return false;
}

static void on_end(struct step_finder *finder, const struct tape_record *record)
{
    int64_t id = record->span_end.id, key;
    if (finder->rule == RULE_PROFILER_STEP || finder->rule == RULE_MARKS)
        end_step_range(finder, id);
    if (may_use_repeats(finder))
        change_depth(finder, record->thread, -1);
    if (take_watched(finder->top_ranges, id, &key))
        on_repeat(finder, key);
    if (!take_watched(finder->optimizers, id, &key))
        return;
    /* A captured optimizer step runs nothing. From now on each launch of a graph stands for one. */
    if (finder->is_capturing_optimizer)
        cycle_close(&finder->optimizer, false);
    else
        on_optimizer(finder, key);
    finder->is_capturing_optimizer = false;
}

static void on_call_end(struct step_finder *finder, uint32_t thread)
{
    if (finder->graph_launcher != thread)
        return;
    finder->graph_launcher = 0;
    if (finder->optimizer_is_in_graph)
        on_optimizer(finder, GRAPH_KEY);
    else if (!map_get(&finder->depths, thread, 0))
        on_repeat(finder, GRAPH_KEY);
}

void step_finder_watch(struct step_finder *finder, const struct tape_record *record)
{
    /* An imported call's end comes straight after its begin, ahead of its time. */
    if (finder->only_ranges && record->kind == TAPE_CALL_END)
        return;
    finder->now = record->time;
    if (!finder->period_start)
        finder->period_start = record->time;
    if (finder->rule == RULE_WINDOWS)
        end_windows(finder);

    if (record->kind == TAPE_SPAN_BEGIN)
        on_begin(finder, record);
    else if (record->kind == TAPE_SPAN_END)
        on_end(finder, record);
    else if (record->kind == TAPE_STEP_MARK)
        on_mark(finder);
    else if (record->kind == TAPE_CALL_BEGIN && record->call.kind == TAPE_CALL_GRAPH)
        finder->graph_launcher = record->thread;
    else if (record->kind == TAPE_CALL_END)
        on_call_end(finder, record->thread);
    else if (record->kind == TAPE_GRAPH_NODE && is_inside_optimizer(finder, record->thread))
        finder->optimizer_is_in_graph = finder->is_capturing_optimizer = true;
    else if (record->kind == TAPE_GAP)
        arrfree(finder->optimizers); /* their ends may be among the lost */
}

int64_t step_finder_decided_until(const struct step_finder *finder)
{
    if (!finder->rule && !finder->only_ranges)
        return finder->undecided_from;
    int64_t optimizer = cycle_undecided_from(&finder->optimizer);
    int64_t repeats = cycle_undecided_from(&finder->repeats);
    return MIN(finder->now, MIN(optimizer, repeats));
}

static void fall_back_to_windows(struct step_finder *finder)
{
    /* Nothing before `undecided_from` can be cut any more. */
    for (int64_t end = MAX(finder->period_start, finder->undecided_from) + WINDOW_NS;
         end <= finder->now && arrlen(finder->cuts) < MAX_WINDOWS_AT_ONCE; end += WINDOW_NS)
        end_step(finder, end, RULE_WINDOWS);
    finder->rule = RULE_WINDOWS;
}

void step_finder_force(struct step_finder *finder, bool is_final)
{
    settle_waiting_cuts(finder, NULL, 0);
    if (finder->only_ranges || !finder->period_start)
        return;
    cycle_close(&finder->optimizer, false);
    adopt(finder, &finder->optimizer, RULE_OPTIMIZER);

    if (!finder->rule && !is_final && finder->has_ops && finder->slow_starts++ < MAX_SLOW_STARTS) {
        finder->undecided_from = finder->now;
    } else if (may_use_repeats(finder)) {
        cycle_close(&finder->repeats, true);
        adopt(finder, &finder->repeats, RULE_REPEATS);
        if (!finder->rule)
            fall_back_to_windows(finder);
    }
    if (finder->rule != RULE_REPEATS)
        cycle_clear(&finder->repeats);
    if (is_final && finder->rule == RULE_WINDOWS)
        end_step(finder, finder->now + 1, RULE_WINDOWS);
}

const struct cut *step_finder_next(const struct step_finder *finder)
{
    return finder->cuts_taken < arrlen(finder->cuts) ? &finder->cuts[finder->cuts_taken] : NULL;
}

void step_finder_take(struct step_finder *finder)
{
    if (++finder->cuts_taken * 2 >= arrlen(finder->cuts)) {
        arrdeln(finder->cuts, 0, finder->cuts_taken);
        finder->cuts_taken = 0;
    }
}

void step_finder_free(struct step_finder *finder)
{
    arrfree(finder->cuts);
    arrfree(finder->optimizers);
    arrfree(finder->top_ranges);
    cycle_clear(&finder->optimizer);
    cycle_clear(&finder->repeats);
    map_free(&finder->depths);
}
