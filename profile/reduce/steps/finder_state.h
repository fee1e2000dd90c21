/* The state that the step finder shares with its rules. step_finder.h has its operations. */
#ifndef PROFILE_REDUCE_STEPS_FINDER_STATE_H
#define PROFILE_REDUCE_STEPS_FINDER_STATE_H

#include "profile/model/step_rows.h"
#include "profile/reduce/steps/cuts.h"
#include "profile/reduce/steps/graph_calls.h"
#include "profile/reduce/steps/inference.h"
#include "tape/cycle.h"

enum {
    STEP_RULE_COUNT = 9,
    STEP_RULE_IDS = RULE_GRAPH_CALLS + 1,
};

struct step_finder {
    /* These are set by the reducer. */
    struct names *names;
    const struct input_traits *input;
    bool takes_given_steps;  /* only a marker or ProfilerStep#N, with its N, makes steps */
    bool trusts_step_counts; /* they go by the marker that the job was recorded with */
    /* If set, its steps are taken as they are: the start of the tape is gone. */
    const struct profile *guide;
    struct row_walk guide_rows;
    struct step guided; /* the guide's next step to be cut, if `has_guided` */
    bool has_guided;

    const struct rule *rule;                          /* in use; NULL until one is chosen */
    const struct rule *watching[STEP_RULE_COUNT + 1]; /* in order of priority, up to a NULL */
    int64_t *ends[STEP_RULE_IDS];                     /* that each rule has found */
    int64_t now;
    int64_t decided_until; /* every cut before it has been made */
    int64_t times_forced;

    /* What the job has shown of itself. */
    bool has_begun, has_ops, has_ops_off, has_optimizer, has_failed;
    struct span_classifier classifier;
    struct updates updates;
    struct non_steps non_steps;
    bool optimizer_is_in_graph, is_capturing_optimizer;
    uint32_t graph_launcher; /* the thread that is in a top-level graph launch */
    int64_t graph_key;

    /* The rules' own state. */
    bool has_new_mark, had_batch, follows_agent;
    uint32_t marking_thread;
    struct step_ranges ranges;
    int64_t turn; /* enum tape_optimizer_turn, for the next optimizer step */
    struct inference inference;
    struct graph_calls graph_calls;
    struct cycle optimizer, repeats;

    struct cuts cuts; /* the output */
};

#endif
