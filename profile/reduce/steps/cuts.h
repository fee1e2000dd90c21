/* The step finder's output: the queue of cuts that divide a run into periods.
 *
 * Once a rule has chosen where a step ends, these functions number the step, set occasional
 * evaluations and saves apart from it, and queue the cuts. The reducer takes them in time order. A
 * cut that has been taken is final, and no later one lies before `forced_at`. */
#ifndef PROFILE_REDUCE_STEPS_CUTS_H
#define PROFILE_REDUCE_STEPS_CUTS_H

#include "profile/reduce/steps/gaps.h"
#include "profile/reduce/steps/non_steps.h"
#include "profile/reduce/steps/step_ranges.h"
#include "profile/reduce/steps/updates.h"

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

struct cuts {
    /* The step finder sets these. */
    struct non_steps *non_steps;
    const struct updates *updates;
    int64_t first_time; /* of the first record */
    int64_t forced_at;  /* nothing before it can be cut any more */
    struct gap *gaps;   /* those that no cut has passed */
    bool had_ops_off;   /* before the first of these switches */
    struct ops_switch {
        int64_t time;
        bool on;
    } * ops_switches;

    struct step_end *uncut;
    struct cut *queue; /* in time order, from `taken` on */
    int64_t taken;
    int64_t taken_until;  /* the time of the last cut that was taken, or 0 */
    int64_t period_start; /* the time of the last cut */
    int64_t last_end;     /* of a step, cut or not */
    int64_t next_number;
    int64_t waiting;   /* how many cuts are */
    bool must_retract; /* at the next cut */
};

void cuts_add(struct cuts *cuts, struct cut cut);

/* The cuts may follow some steps later, when it is known what is occasional. */
void cuts_end_step(struct cuts *cuts, int64_t time, enum step_rule rule, bool is_provisional);
void cuts_end_marked_step(struct cuts *cuts, int64_t time, uint32_t thread, enum step_rule rule);

/* Makes steps of the held ranges. The last stays held, unless it has ended and `is_last_a_step`.
 * Numbers never go back, unless the steps are to keep those of their ranges. */
void cuts_take_ranges(struct cuts *cuts, struct step_ranges *ranges, bool keeps_numbers,
                      bool is_last_a_step);

/* Ends the wait of the cuts for `range`, or with NULL of all. Their steps end at `end`, or if that
 * is 0 at the cut. */
void cuts_settle_waiting(struct cuts *cuts, const int64_t *range, int64_t end);

/* The steps so far were no steps. Numbers start again at 0. Cuts up to `decided_until` stay. */
void cuts_retract(struct cuts *cuts, int64_t decided_until);

/* Makes the cuts that were waiting for later iterations. Only training has non-steps set apart. */
void cuts_force(struct cuts *cuts, bool is_training, bool is_final);

/* The earliest time at which a cut may be added for an end that is known, or for a non-step. */
int64_t cuts_undecided_from(const struct cuts *cuts, bool is_provisional);

/* The earliest cut that has not been taken, or NULL. */
const struct cut *cuts_next(const struct cuts *cuts);
void cuts_take(struct cuts *cuts);

void cuts_free(struct cuts *cuts);

#endif
