/* Turns samples of Python's stacks into the sampled stretches of the current slice, and keeps the
 * threads' stacks of a job that stands still.
 *
 * A sample stands for the time halfway to its neighbours, and never for time beyond a launch or a
 * CUDA call of its thread. Nothing here outlasts a slice, so a checkpoint needs none of it. */
#pragma once

#include "profile/reduce/host/host_state.h"

struct samples {
    struct host *host;
    int64_t last_launch, last_launcher;
    int64_t reach; /* no stretch ends after this */
};

void samples_add(struct samples *samples, const struct tape_record *record);
void samples_add_thread_stack(struct samples *samples, const struct tape_record *record);

/* Call these for the beginning of each CUDA call, and of each span. */
void samples_note_call(struct samples *samples, const struct tape_record *record);

static inline void samples_note_span(struct samples *samples)
{
    arrfree(samples->host->nodes->profile->thread_stacks);
}

/* Copies the stretches of a slice that has ended into its detail. */
void samples_close_slice(struct slice *slice, const struct profile *profile);

/* Returns the thread's stretch at `time` or NULL, and lowers `*until` to where that answer ends.
 * With NONE it is the stretch of the thread that launched last. */
const struct sampled_stretch *samples_at(const struct slice *slice, int64_t thread, int64_t time,
                                         int64_t *until);
