/* Decides where steps are. It looks at records ahead of the rest of the reducer, because the end of
 * a step is often known only from the next one.
 *
 * At first every rule of step_rules.h watches and nothing is cut. The strongest rule that applies
 * is then used, and only those that it gives way to go on watching. cuts.h turns its ends into
 * cuts. The reducer holds back the records that a cut may still precede, and forces a decision when
 * they are too many. */
#ifndef PROFILE_REDUCE_STEPS_STEP_FINDER_H
#define PROFILE_REDUCE_STEPS_STEP_FINDER_H

#include "profile/model/step_rows.h"
#include "profile/reduce/host/nodes.h"
#include "profile/reduce/steps/gaps.h"
#include "profile/reduce/steps/graph_calls.h"
#include "profile/reduce/steps/inference.h"
#include "profile/reduce/steps/non_steps.h"
#include "profile/reduce/steps/step_ranges.h"
#include "profile/reduce/steps/step_rules.h"
#include "tape/cycle.h"

/* Ends the period that began at the cut before. */
struct cut {
    int64_t time;
    bool is_step;
    int64_t non_step; /* its kind, if the period is one; `number` is then the step before */
    int64_t number, rule;
    int64_t step_end; /* after `time` if the step's range overlaps the next one's */
    bool is_waiting;  /* for that range, `range`, to end */
    int64_t range;
    /* A weaker rule found the steps so far. They are no steps, but the start of this period. */
    bool retracts_steps;
    int64_t lost_steps; /* that the agent counted in this period, whose ends were lost */
};

/* The end of a step that is not cut yet, because later iterations must show what to set apart. */
struct step_end {
    int64_t time;
    enum step_rule rule;
    int64_t last_training; /* before it, if it is a mark */
};

struct step_finder {
    /* These are set by the user. */
    struct nodes *nodes;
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
    int64_t forced_at;     /* nothing before it can be cut any more */
    int64_t times_forced;

    /* What the job has shown of itself. */
    bool has_begun, has_ops, has_ops_off, has_optimizer, has_failed;
    struct span_classifier classifier;
    struct updates updates;
    struct non_steps non_steps;
    bool optimizer_is_in_graph, is_capturing_optimizer;
    uint32_t graph_launcher; /* the thread that is in a top-level graph launch */
    int64_t graph_key;
    struct gap *gaps; /* those that no cut has passed */

    /* The rules' own state. */
    bool has_new_mark, had_batch, follows_agent;
    uint32_t marking_thread;
    struct step_ranges ranges;
    int64_t turn; /* enum tape_optimizer_turn, for the next optimizer step */
    struct inference inference;
    struct graph_calls graph_calls;
    struct cycle optimizer, repeats;

    /* The output, which cuts.c writes. */
    struct step_end *uncut;
    struct cut *cuts; /* in time order, from `cuts_taken` on */
    int64_t cuts_taken;
    int64_t taken_until;  /* the time of the last cut that was taken, or 0 */
    int64_t first_time;   /* of the first record */
    int64_t period_start; /* the time of the last cut */
    int64_t last_end;     /* of a step, cut or not */
    int64_t next_number;
    int64_t waiting_cuts;
    bool must_retract; /* at the next cut */
    bool had_ops_off;  /* before the first of these switches */
    struct ops_switch {
        int64_t time;
        bool on;
    } * ops_switches;
};

/* At `now`, with this rule in use, or NULL. Watching and restoring do this themselves. */
void step_finder_begin(struct step_finder *finder, const struct rule *rule);

/* Records come in time order. */
void step_finder_watch(struct step_finder *finder, const struct tape_record *record);

/* Decides now, on what has been seen: the records held back take too much room, or are the last. */
void step_finder_force(struct step_finder *finder, bool is_final);

/* The earliest cut that has not been taken, or NULL. */
const struct cut *step_finder_next(const struct step_finder *finder);
void step_finder_take(struct step_finder *finder);

/* For going on from just after `cut`, the end of a step. */
void step_finder_save(const struct step_finder *finder, const struct cut *cut,
                      struct state_row **rows);
void step_finder_restore(struct step_finder *finder, const struct state_row *row);

void step_finder_free(struct step_finder *finder);

static inline bool step_finder_uses(const struct step_finder *finder, enum step_rule rule)
{
    return finder->rule && finder->rule->id == rule;
}

#endif
