/* Finds evaluations and checkpoint saves in a training loop, and judges which are occasional.
 *
 * Whatever looks like one is first a candidate, which lasts until the job is back at its routine:
 * what the iteration before also did. When a step ends, the caller counts its candidates, has them
 * judged, and drops them. If most iterations have a candidate from the same call site, such as a
 * rollout or a teacher, it is part of the step. */
#pragma once

#include "profile/reduce/steps/recurrence.h"
#include "profile/reduce/steps/span_classifier.h"

struct non_step {
    enum non_step_kind kind;
    int64_t start, end;
    int64_t first_op, last_op; /* of the evaluation proper; its metrics may follow until `end` */
    int64_t last_training;     /* before it */
    int64_t sequence;          /* autograd's next sequence number, or INT64_MAX until one comes */
    int64_t key;               /* of the call site where it began */
    int64_t caller;            /* the same with and without ops, so the recurrence goes by this */
    int64_t repeats;           /* how often that key came again */
    int64_t iteration;         /* as the recurrence numbers them; NONE until it is counted */
    uint32_t only_thread;      /* that made its graph calls; 0 if several did */
    bool is_routine, is_graph_call;
    bool is_occasional; /* set by non_steps_judge() */
};

struct non_steps {
    struct non_step *found;                 /* the candidates, in time order */
    bool is_open;                           /* the last of them goes on */
    uint32_t trainer;                       /* the thread that ends iterations; 0 until one has */
    int64_t autograd_thread;                /* the framework's number for it */
    int64_t last_training;                  /* the time of a backward function or an update */
    int64_t iteration_start, iteration_end; /* of the last whole one */
    struct map last_seen;  /* by span key: twice the time, plus 1 if it was routine then */
    struct map first_seen; /* by span key: the time, before any training */
    /* `last_seen` lacks the ops before the first of these times, and the calls before the second.
     * They differ because saves and TensorFlow's calls are recorded while ops are off. */
    int64_t forgotten_at, calls_forgotten_at;
    struct map differentiable_names; /* of the ops that have had a sequence number */
    struct recurrence recurrence;
    struct map compiled_modules;    /* those with a graph that has a backward */
    bool is_in_forward_only_region; /* the compiled region in hand has run no such graph */
    int64_t last_fetch;             /* 0 if training has followed it */
    bool has_run_without_gradients; /* since then */
    bool has_state_dict;            /* and no op has used it yet */
    /* The last op, if it was in a module that did not seem to evaluate. */
    struct module_op {
        int64_t module, line, key;
    } last_module_op;
    /* The line of the last graph span; and if it has compiled, where the candidate ended before. */
    struct compilation {
        int64_t line, end_before;
    } compilation;
};

void non_steps_watch(struct non_steps *non_steps, const struct span_event *span);
void non_steps_note_context(struct non_steps *non_steps, const struct tape_record *record);

/* For a context while ops are off, outside any op, fetch or optimizer's step. */
void non_steps_note_glance(struct non_steps *non_steps, const struct tape_record *record);

/* Ends the open candidate, if there is one. */
void non_steps_end(struct non_steps *non_steps, int64_t time);

void non_steps_note_training(struct non_steps *non_steps, int64_t time);
void non_steps_note_iteration(struct non_steps *non_steps, uint32_t thread, int64_t start,
                              int64_t end);

/* These count the candidates that start before a time, and before any training. */
int64_t non_steps_before(const struct non_steps *non_steps, int64_t time);
int64_t non_steps_before_training(const struct non_steps *non_steps);

/* Notes the candidates before `time` in the recurrence. With `is_whole` the iteration is over. */
void non_steps_count(struct non_steps *non_steps, int64_t time, bool is_whole);

enum judging {
    MAY_WAIT,
    MUST_DECIDE,
    AFTER_THE_LOOP, /* it must decide, and no step follows the candidates */
};

/* Sets `is_occasional` in the first `count`, which are those of one iteration and have been
 * counted. Returns false if that needs later iterations. */
bool non_steps_judge(struct non_steps *non_steps, int64_t count, enum judging how);

/* The earliest time at which a non-step may start, or INT64_MAX. */
int64_t non_steps_undecided_from(const struct non_steps *non_steps);

/* These drop the first `count` candidates, and all but those. */
void non_steps_drop(struct non_steps *non_steps, int64_t count);
void non_steps_drop_from(struct non_steps *non_steps, int64_t count);

void non_steps_free(struct non_steps *non_steps);
