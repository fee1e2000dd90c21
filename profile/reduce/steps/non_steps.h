/* Finds evaluation and checkpoint saves in a training loop, and judges which are occasional.
 *
 * Whatever looks like one is first a candidate. It belongs to the iteration that the next step's
 * end closes. If most iterations have a candidate from the same place, such as a rollout or a
 * teacher, it is part of the step. */
#ifndef PROFILE_REDUCE_STEPS_NON_STEPS_H
#define PROFILE_REDUCE_STEPS_NON_STEPS_H

#include "profile/reduce/steps/recurrence.h"
#include "profile/reduce/steps/span_classifier.h"

struct non_step {
    enum non_step_kind kind;
    int64_t start, end;
    int64_t first_op, last_op; /* when it first and last evaluated; it also has what follows */
    int64_t last_training;     /* before it */
    int64_t sequence;          /* autograd's next number after it; INT64_MAX until that is seen */
    int64_t key;               /* of the place where it began */
    int64_t repeats;           /* how often that place came again */
    int64_t iteration;         /* as the habits number them; NONE until it has been counted */
    bool is_familiar;          /* the iteration before did the same */
    bool is_graph_call;
    bool is_occasional; /* the verdict */
};

struct non_steps {
    struct non_step *found;  /* in time order; the user takes them away */
    bool is_open;            /* the last of those */
    uint32_t trainer;        /* the thread that ends iterations; 0 until one has */
    int64_t autograd_thread; /* the framework's number for it */
    int64_t last_training;   /* the time of a backward function or an update */
    /* What the iteration before did is routine. */
    int64_t iteration_start, iteration_end;
    struct map last_seen;  /* by span key: twice the time, plus 1 if it was routine then */
    struct map first_seen; /* the time by span key, in the first iteration */
    struct map differentiable_names;
    struct recurrence recurrence;
    struct map compiled_modules;              /* those with a graph that has a backward */
    bool is_in_forward_only_region;           /* a compiled one, so far */
    int64_t forgotten_at, calls_forgotten_at; /* graph calls are seen while ops are off */
    int64_t last_fetch;                       /* 0 if training has followed it */
    bool has_run_without_gradients;           /* since then */
    bool has_state_dict;                      /* and no op has used it yet */
    /* The last op, if it was in a module that did not seem to evaluate. */
    struct module_op {
        int64_t module, line, key;
    } last_module_op;
};

void non_steps_watch(struct non_steps *non_steps, const struct span_event *seen);
void non_steps_note_context(struct non_steps *non_steps, const struct tape_record *record);

/* The job is back at its loop, if it was away. */
void non_steps_end(struct non_steps *non_steps, int64_t time);

void non_steps_note_training(struct non_steps *non_steps, int64_t time);
void non_steps_note_iteration(struct non_steps *non_steps, uint32_t thread, int64_t start,
                              int64_t end);

/* How many of those that have been found start before this time. */
int64_t non_steps_before(const struct non_steps *non_steps, int64_t time);

/* How many of them came before any training. */
int64_t non_steps_before_training(const struct non_steps *non_steps);

/* Counts the candidates before `time` towards the habits. With `is_whole` the iteration is over. */
void non_steps_count(struct non_steps *non_steps, int64_t time, bool is_whole);

enum judging {
    MAY_WAIT,
    MUST_DECIDE,
    AFTER_THE_LOOP, /* it must, and no step follows them */
};

/* Sets `is_occasional` in the first `count`, which are those of one iteration and have been
 * counted. Returns false if that needs later iterations. */
bool non_steps_judge(struct non_steps *non_steps, int64_t count, enum judging how);

/* The earliest time at which one may start, or INT64_MAX. */
int64_t non_steps_undecided_from(const struct non_steps *non_steps);

/* These take away the first `count`, and all but those. */
void non_steps_drop(struct non_steps *non_steps, int64_t count);
void non_steps_drop_from(struct non_steps *non_steps, int64_t count);

void non_steps_free(struct non_steps *non_steps);

#endif
