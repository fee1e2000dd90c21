/* Decides where steps are. It looks at records ahead of the rest of the reducer, because the end of
 * a step is often known only from the next one. docs/steps.md gives the rules. */
#ifndef PROFILE_REDUCER_STEP_FINDER_H
#define PROFILE_REDUCER_STEP_FINDER_H

#include "profile/reducer/cycle.h"
#include "profile/reducer/gaps.h"
#include "profile/reducer/graph_calls.h"
#include "profile/reducer/inference.h"
#include "profile/reducer/interludes.h"
#include "profile/reducer/nodes.h"
#include "profile/reducer/updates.h"
#include "profile/state.h"

/* Ends the period that began at the cut before. */
struct cut {
    int64_t time;
    bool is_step;
    int64_t interlude; /* its kind, if the period is one; `number` is then the step before */
    int64_t number, rule;
    int64_t step_end; /* after `time` if the step's range overlaps the next one's */
    bool is_waiting;  /* for that range, `range`, to end */
    int64_t range;
    /* A weaker rule found the steps so far. They are no steps, but the start of this period. */
    bool retracts_steps;
};

struct step_finder {
    struct nodes *nodes;
    bool is_import;   /* which has no rule but ProfilerStep#N, with its N, or a marker */
    int rule;         /* 0 until one is chosen */
    struct cut *cuts; /* in time order, from `cuts_taken` on */
    int64_t cuts_taken;
    int64_t period_start, next_number, now, last_mark;
    int64_t forced_at; /* nothing before it can be cut any more */
    int slow_starts;
    bool has_begun, has_ops;
    struct lookout lookout;
    struct updates updates;
    struct cycle optimizer, repeats;
    struct inference inference;
    struct graph_calls graph_calls;
    struct interludes interludes;
    struct cut open_step; /* a ProfilerStep#N range, if `is_step` */
    bool optimizer_is_in_graph, is_capturing_optimizer;
    uint32_t graph_launcher; /* the thread that is in a top-level graph launch */
    int64_t graph_key;
    bool has_ops_off;
    /* If set, its steps are taken as they are: the start of the tape is gone. */
    const struct profile *guide;
    bool trusts_step_counts; /* they go by the marker that the job was recorded with */
    int64_t lead;            /* enum tape_lead, for the next optimizer step */
    struct gap *gaps;        /* those that no cut has passed */
};

/* At `now`. Watching and restoring do this themselves. */
void step_finder_begin(struct step_finder *finder);

/* Records come in time order. */
void step_finder_watch(struct step_finder *finder, const struct tape_record *record);

/* Every cut before this time has been made. */
int64_t step_finder_decided_until(const struct step_finder *finder);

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

#endif
