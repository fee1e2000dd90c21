/* Finds the iterations of a loop that has no optimizer: by its batches, and by its model's calls.
 */
#ifndef PROFILE_REDUCE_STEPS_INFERENCE_H
#define PROFILE_REDUCE_STEPS_INFERENCE_H

#include "profile/reduce/steps/span_classifier.h"

struct inference {
    int64_t **batch_ends, **call_ends; /* the user's lists, to which ends are added */
    uint32_t fetcher;                  /* the thread, or 0 */
    bool has_modules, has_used_batch;
    bool has_computed;       /* since the first fetch, besides moving data */
    bool has_finished_batch; /* it has computed, and then fetched again */
    /* The first op of the first module that was called. */
    struct {
        uint32_t thread;
        int64_t key, site, last_site;
    } opening;
    bool has_left_model;
    int64_t last_op_end;   /* in a module; 0 once that can end no call */
    int64_t last_call_end; /* or 0 */
};

void inference_watch_batches(struct inference *inference, const struct span_event *seen);
void inference_watch_calls(struct inference *inference, const struct span_event *seen);

/* Whether the job has fetched batches, but has finished neither a batch nor a call of a model. */
bool inference_has_only_prefetched(const struct inference *inference);

/* A graph was launched, or ops are off. */
void inference_note_unseen_work(struct inference *inference);

/* The job is over, and with it the last call. */
void inference_close(struct inference *inference);

#endif
