/* Keeps a follower's live figures current: its Prometheus file, and each job's latest figures.
 *
 * A reducer gives its figures only by finishing, so a forked copy of the follower does that, as in
 * `top`. The follower reads on meanwhile. While no job has asked for figures, all that this costs
 * is a look each second for the files of tape/live.h. */
#pragma once

#include "cli/recording/prometheus_file.h"
#include "profile/analysis/live_figures.h"
#include "profile/inputs/tape/tape_input.h"

#include <sys/types.h>

struct live {
    const char *run_folder;
    struct live_tape {
        struct tape_input *input; /* NULL once the tape is finished */
        char *segments;
        uint32_t id;
        bool wants_latest;
        int64_t file;                 /* its place in `files`, or NONE */
        int64_t slot;                 /* its place in `copy.slots`, or NONE */
        struct live_figures *figures; /* NULL if it has none to show */
    } * tapes;
    struct live_file {
        struct prometheus_file file;
        int error; /* the first, until it has been reported */
        bool has_warned;
    } * files;
    struct {
        pid_t pid;               /* 0 if none is at work */
        struct live_slot *slots; /* shared with it */
        int64_t slot_count, started_at, fork_ns;
    } copy;
    int64_t next_update;
};

/* `input` must last until live_take_tape(). */
void live_add_tape(struct live *live, const char *folder, const struct tape_process *process,
                   struct tape_input *input);

/* Call this often. It never waits for the copy. */
void live_update(struct live *live);

/* These two go around tape_input_finish(). The first returns what the second takes. The second
 * publishes how the process ended, and returns a warning for its summary or NULL. The caller frees
 * that. */
int64_t live_take_tape(struct live *live, const struct tape_input *input);
char *live_end_tape(struct live *live, int64_t index, const struct profile *profile);

void live_free(struct live *live);
