/* The step finder to and from the rows of a checkpoint. */
#include "profile/reducer/step_finder.h"

struct saved_finder {
    int64_t time, rule, next_number;
    int64_t has_ops, optimizer_is_in_graph, is_plain, has_lost_ops;
    int64_t trainer, autograd_thread;
    int64_t chosen_call;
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
                                 finder->graph_calls.chosen};
    state_put(rows, STATE_FINDER, saved);
    state_put_map(rows, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
}

void step_finder_restore(struct step_finder *finder, const struct state_row *row)
{
    struct saved_finder saved;
    struct saved_span span;
    struct sighting seen;
    state_get_map(row, STATE_OPTIMIZER_GROUP, &finder->updates.group_keys);
    if (state_get(row, STATE_FINDER, &saved) && !finder->has_begun) {
        finder->now = finder->forced_at = finder->last_mark = saved.time;
        step_finder_begin(finder);
        finder->updates.are_calls = saved.rule == RULE_TRAINING_CALLS;
        finder->rule = finder->updates.are_calls ? RULE_OPTIMIZER : (int)saved.rule;
        finder->graph_calls.chosen = saved.chosen_call;
        finder->next_number = saved.next_number;
        finder->has_ops = saved.has_ops;
        finder->optimizer_is_in_graph = saved.optimizer_is_in_graph;
        finder->updates.is_plain = saved.is_plain;
        finder->updates.has_lost_ops = saved.has_lost_ops;
        finder->interludes.autograd_thread = saved.autograd_thread;
        finder->interludes.forgotten_at = finder->interludes.calls_forgotten_at = saved.time;
        interludes_note_training(&finder->interludes, saved.time);
        interludes_note_iteration(&finder->interludes, (uint32_t)saved.trainer, 0, saved.time);
    } else if (finder->has_begun && state_get(row, STATE_OPEN_SPAN, &span)) {
        struct tape_record record = saved_span_record(&span, finder->now);
        lookout_watch(&finder->lookout, &record, &seen);
    }
}
