/* Finds evaluation and checkpoint saves in a training loop. */
#ifndef PROFILE_REDUCER_INTERLUDES_H
#define PROFILE_REDUCER_INTERLUDES_H

#include "profile/reducer/lookout.h"

struct interlude {
    enum interlude_kind kind;
    int64_t start, end;
    int64_t last_training; /* before it */
    int64_t sequence;      /* autograd's next number after it; INT64_MAX until that is seen */
};

struct interludes {
    struct interlude *found; /* in time order; the user takes them away */
    bool is_open;            /* the last of those */
    uint32_t trainer;        /* the thread that ends iterations; 0 until one has */
    int64_t autograd_thread; /* the framework's number for it */
    int64_t last_training;   /* the time of a backward function or an update */
    /* What the iteration before did is routine. */
    int64_t iteration_start, iteration_end;
    struct map last_seen; /* by span key: twice the time, plus 1 if it was routine then */
    struct map trained_modules, differentiable_names;
    struct map compiled_modules;              /* those with a graph that has a backward */
    bool is_in_unusual_region;                /* that has computed no gradients so far */
    bool has_become_routine;                  /* the last span that was looked at, only just */
    int64_t forgotten_at, calls_forgotten_at; /* graph calls are seen while ops are off */
    int64_t last_fetch;                       /* 0 if training has followed it */
    bool has_run_without_gradients;           /* since then */
};

void interludes_watch(struct interludes *interludes, const struct sighting *seen);
void interludes_note_context(struct interludes *interludes, const struct tape_record *record);

/* The job is back at its loop, if it was away. */
void interludes_end(struct interludes *interludes, int64_t time);

void interludes_note_training(struct interludes *interludes, int64_t time);
void interludes_note_iteration(struct interludes *interludes, uint32_t thread, int64_t start,
                               int64_t end);

/* The earliest time at which one may start, or INT64_MAX. */
int64_t interludes_undecided_from(const struct interludes *interludes);

/* Takes the first `count` away. */
void interludes_drop(struct interludes *interludes, int64_t count);

void interludes_free(struct interludes *interludes);

#endif
