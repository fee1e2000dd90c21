/* Finds the steps of a TensorFlow job that does not train: the calls of its busiest function. */
#ifndef PROFILE_REDUCE_STEPS_GRAPH_CALLS_H
#define PROFILE_REDUCE_STEPS_GRAPH_CALLS_H

#include "profile/reduce/steps/span_classifier.h"

struct graph_calls {
    int64_t **ends;   /* the user's list, to which those of the chosen function's calls are added */
    string_id chosen; /* 0 until graph_calls_choose() has found one */
    int64_t in_a_row; /* calls of others since its last */
    struct graph_call {
        string_id name;
        int64_t end;
    } * pending; /* all calls, until one is chosen */
};

void graph_calls_watch(struct graph_calls *calls, const struct span_event *seen);

/* Decides on the calls so far. */
void graph_calls_choose(struct graph_calls *calls);

#endif
