/* The step finder to and from the rows of a checkpoint. */
#include "profile/reducer/step_finder.h"

struct saved_finder {
    int64_t time, rule, next_number;
    int64_t has_ops, optimizer_is_in_graph, is_plain, has_lost_ops;
    int64_t trainer, autograd_thread;
    int64_t chosen_call;
    int64_t trains, has_updated, has_optimizer, has_modules;
};

void step_finder_save(const struct step_finder *finder, const struct cut *cut,
                      struct state_row **rows)
{
    struct saved_finder saved = {cut->time,
                                 cut->rule,
                                 cut->number + 1,
                                 finder->has_ops,
                                 finder->optimizer_is_in_graph,
                                 finder->updates.is_plain,
                                 finder->updates.has_lost_ops,
                                 finder->interludes.trainer,
                                 finder->interludes.autograd_thread,
                                 finder->graph_calls.chosen,
                                 finder->updates.trains,
                                 finder->updates.has_updated,
                                 finder->has_optimizer,
                                 finder->inference.has_modules};
    state_put(rows, STATE_FINDER, saved);
    state_put_map(rows, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
    habits_save(&finder->interludes.habits, rows);
}

static void restore(struct step_finder *finder, const struct saved_finder *saved)
{
    const struct rule *rule = step_rule_numbered(saved->rule);
    struct interludes *interludes = &finder->interludes;
    finder->now = finder->forced_at = finder->taken_until = saved->time;
    finder->has_optimizer =
        rule && !rule->is_provisional && (saved->has_optimizer || rule->id == RULE_OPTIMIZER);
    step_finder_begin(finder, rule);
    finder->next_number = saved->next_number;
    finder->has_ops = saved->has_ops;
    finder->had_ops_off = finder->has_ops_off;
    finder->optimizer_is_in_graph = saved->optimizer_is_in_graph;
    finder->graph_calls.chosen = saved->chosen_call;
    finder->inference.has_modules = saved->has_modules;
    finder->inference.last_call_end = saved->time;
    finder->ranges.last_content = finder->has_optimizer ? HOLDS_UPDATE : HOLDS_NOTHING;
    finder->updates.are_calls = saved->rule == RULE_TRAINING_CALLS;
    finder->updates.is_plain = saved->is_plain;
    finder->updates.has_lost_ops = saved->has_lost_ops;
    finder->updates.trains = saved->trains;
    finder->updates.has_updated = saved->has_updated;
    interludes->autograd_thread = saved->autograd_thread;
    /* Provisional steps may be those of an evaluation that precedes all training. */
    if (rule && rule->is_provisional)
        return;
    interludes->habits.iterations = HABIT_WINDOW;
    interludes->forgotten_at = interludes->calls_forgotten_at = saved->time;
    interludes_note_training(interludes, saved->time);
    interludes_note_iteration(interludes, (uint32_t)saved->trainer, 0, saved->time);
}

void step_finder_restore(struct step_finder *finder, const struct state_row *row)
{
    struct saved_finder saved;
    struct saved_span span;
    struct sighting seen;
    state_get_map(row, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
    habits_restore(&finder->interludes.habits, row);
    if (state_get(row, STATE_FINDER, &saved) && !finder->has_begun) {
        restore(finder, &saved);
    } else if (finder->has_begun && state_get(row, STATE_OPEN_SPAN, &span)) {
        struct tape_record record = saved_span_record(&span, finder->now);
        lookout_watch(&finder->lookout, &record, &seen);
    }
}
