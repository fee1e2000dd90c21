#include "profile/reduce/steps/graph_calls.h"

enum {
    /* After this many calls without the chosen function, the job has gone on to another. */
    MAX_OTHERS_IN_A_ROW = 100
};

void graph_calls_watch(struct graph_calls *calls, const struct span_event *seen)
{
    if (seen->is_begin || seen->has_failed || seen->span.kind != TAPE_SPAN_GRAPH_CALL ||
        !is_outermost(seen, SPAN_CALL))
        return;
    if (!calls->chosen) {
        arrput(calls->pending, ((struct graph_call){seen->span.name, seen->time}));
    } else if (seen->span.name == calls->chosen || ++calls->in_a_row > MAX_OTHERS_IN_A_ROW) {
        calls->chosen = seen->span.name;
        calls->in_a_row = 0;
        arrput(*calls->ends, seen->time);
    }
}

/* Of functions that take turns, the last ends the round. */
void graph_calls_choose(struct graph_calls *calls)
{
    int64_t most = 0;
    struct map counts = {0};
    array_for_each (call, calls->pending) {
        int64_t count = map_add(&counts, call->name, 1);
        calls->chosen = count >= most ? call->name : calls->chosen;
        most = MAX(most, count);
    }
    map_free(&counts);
    array_for_each (call, calls->pending) {
        if (call->name == calls->chosen)
            arrput(*calls->ends, call->end);
    }
    arrfree(calls->pending);
}
