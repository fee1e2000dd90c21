/* The state that the step finder shares with its rules. step_finder.h has its operations. */
#pragma once

#include "profile/model/step_rows.h"
#include "profile/reduce/steps/cuts.h"
#include "tape/cycle.h"

struct step_ranges {
    struct step_range *held; /* those not yet cut, in the order of their starts */
    /* The strongest sign of an iteration in the last range, and in the one before it. */
    enum range_content {
        HOLDS_NOTHING,
        HOLDS_WORK,
        HOLDS_MODEL_CALL,
        HOLDS_UPDATE,
    } last_content, content_before;
    bool has_update_outside; /* so the ranges are not the job's steps */
};

struct batches {
    uint32_t fetcher;              /* the thread that fetched first, or 0 */
    bool has_modules;              /* some op has run in a module */
    bool is_used;                  /* the batch that was fetched last */
    bool has_computed;             /* since the first fetch, besides moving data */
    bool has_finished;             /* the job has computed, and then fetched again */
    int64_t blocks, blocks_before; /* allocated since the last fetch, and for the batch before */
    bool was_dropped;              /* the finder has had to pass the end of one */
};

struct graph_calls {
    string_id chosen;        /* the function whose calls end steps, or 0 */
    int64_t others_in_a_row; /* calls of other functions since its last */
    struct graph_call {
        string_id name;
        int64_t end;
        bool runs_model;
    } * pending; /* all calls, until a function is chosen */
};

struct model_calls {
    /* These identify the op that begins a call: the first op that ran in any module, or until
     * there is one, the first compiled function. */
    uint32_t thread;
    int64_t key, site;
    int64_t last_site;     /* where that op last came from, whether or not it began a call */
    bool has_left_model;   /* the last op was in no module */
    int64_t last_op_end;   /* in a module; 0 once that can end no call */
    int64_t last_call_end; /* or 0 */
};

struct step_finder {
    /* The reducer sets these. */
    struct names *names;
    const struct input_traits *input;
    bool takes_given_steps;  /* only a marker or ProfilerStep#N, with its N, makes steps */
    bool trusts_step_counts; /* not under another marker than the one that the agent counted by */
    /* If set, this profile's steps are copied and no rule runs: the start of the tape is gone. */
    const struct profile *known_steps;

    struct row_walk known_rows; /* through that profile */
    struct step next_known;     /* its next step to be cut, if `has_next_known` */
    bool has_next_known;

    const struct rule *rule;                           /* in use; NULL until one is chosen */
    const struct rule *watching[RULE_GRAPH_CALLS + 1]; /* in order of priority, up to a NULL */
    int64_t *ends[RULE_GRAPH_CALLS + 1];               /* by rule: found, and not yet cut */
    int64_t now;
    int64_t decided_until;    /* every cut before it has been made */
    bool is_forced, is_final; /* these are set only during step_finder_force() */
    int64_t times_forced;

    /* What the records have shown so far. */
    bool has_begun, has_ops, has_ops_off, has_optimizer, has_failed;
    bool has_contexts;
    struct span_classifier classifier;
    struct updates updates;
    struct non_steps non_steps;
    bool optimizer_is_in_graph, is_capturing_optimizer;
    uint32_t graph_launcher; /* the thread that is in a graph launch, or 0 */
    int64_t graph_key;       /* of that launch, for a cycle */

    /* The rules' own state. */
    const struct tape_record *mark; /* the record in hand, if it is a mark that is not yet cut */
    struct step_ranges ranges;
    struct cycle optimizer, repeats;
    struct map top_level_ranges; /* by name, as seen while ops were on */
    int64_t turn;                /* enum tape_optimizer_turn, for the next optimizer step */
    bool follows_agent;          /* the agent switches ops by the optimizer's steps */
    struct batches batches;
    struct graph_calls graph_calls;
    struct model_calls model_calls;

    struct cuts cuts; /* the output */
};

/* Whether the record says where a thread is while ops are off. */
static inline bool step_finder_is_glance(const struct step_finder *finder,
                                         const struct tape_record *record)
{
    return record->kind == TAPE_CONTEXT && record->context.site && finder->has_ops_off &&
           finder->updates.has_glances;
}

/* Whether the job is in a ProfilerStep#N range. */
static inline bool step_ranges_are_open(const struct step_ranges *ranges)
{
    return arrlen(ranges->held) && arrlast(ranges->held).end == INT64_MAX &&
           !arrlast(ranges->held).is_lost;
}
