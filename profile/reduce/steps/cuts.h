/* The step finder's output. A cut is the boundary between two periods, and a period is a step, a
 * non-step (an evaluation or a save), or other time such as set-up.
 *
 * Once a rule has chosen where a step ends, these functions number the step, set occasional
 * non-steps apart from it, and queue the cuts. The reducer takes them in time order. A cut that has
 * been taken is final, and no later one lies before `forced_at`. */
#pragma once

#include "profile/reduce/steps/non_steps.h"
#include "profile/reduce/steps/updates.h"

/* A cut describes the period that it ends. */
struct cut {
    int64_t time;
    bool is_step;
    int64_t non_step; /* its kind, if the period is one; `number` is then the step before */
    int64_t number, rule;
    int64_t step_end; /* after `time` if the step's range overlaps the next one's */
    bool is_waiting;  /* `step_end` is unknown until the range with the id `range` ends */
    int64_t range;
    /* The steps so far were provisional, and become the start of this period. */
    bool retracts_steps;
    int64_t lost_steps; /* that the agent counted in this period, whose ends were lost */
};

/* A ProfilerStep#N range. */
struct step_range {
    int64_t id, number;
    int64_t start, end; /* the end is INT64_MAX while it is open */
    bool is_lost;       /* its end may be among lost records */
    bool is_begun;      /* the cut at its start has been made */
};

struct cuts {
    /* The step finder sets these. */
    struct non_steps *non_steps;
    const struct updates *updates;
    int64_t first_time;       /* of the first record */
    int64_t forced_at;        /* the last forced decision; nothing before it can be cut any more */
    bool starts_with_ops_off; /* before the first of these switches */
    struct ops_switch {
        int64_t time;
        bool on;
    } * ops_switches;

    /* The losses of records that no cut has passed. */
    struct gap {
        int64_t time;
        bool is_total;             /* it is of all threads, and may be of any length */
        int64_t counted_at, steps; /* the agent's first count after it; 0 until that comes */
    } * gaps;
    /* The steps that are not cut yet, because later iterations must show what to set apart. */
    struct uncut_step {
        int64_t time; /* of its end */
        enum step_rule rule;
        int64_t last_training; /* in a marked step, or else 0 */
    } * uncut;
    struct cut *queue; /* in time order, from `taken` on */
    int64_t taken;
    int64_t taken_until;  /* the time of the last cut that was taken, or 0 */
    int64_t period_start; /* the time of the last cut */
    int64_t last_end;     /* of a step, cut or not */
    int64_t next_number;
    int64_t waiting;   /* how many queued cuts have `is_waiting` */
    bool must_retract; /* the next cut gets `retracts_steps` */
};

void cuts_add(struct cuts *cuts, struct cut cut);

/* Where records were lost, the agent's own count of steps keeps their numbers right. */
void cuts_note_gap(struct cuts *cuts, int64_t time, bool is_total);
void cuts_note_count(struct cuts *cuts, int64_t time, int64_t steps);

/* These end a step. Its cuts may follow some steps later, when it is known what is occasional. */
void cuts_end_step(struct cuts *cuts, int64_t time, enum step_rule rule, bool is_provisional);
void cuts_end_marked_step(struct cuts *cuts, int64_t time, uint32_t thread, enum step_rule rule);

/* Makes steps of the ranges, and removes them. The last stays, unless it has ended and
 * `is_last_a_step`. With `keeps_numbers` a step has its range's number, even if that goes back. */
void cuts_take_ranges(struct cuts *cuts, struct step_range *ranges, bool keeps_numbers,
                      bool is_last_a_step);

/* Gives `end` to the cuts that wait for `range`. With NULL and 0, each step ends at its cut. */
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
