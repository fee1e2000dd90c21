/* What a command may ask of the reducer and of the readers that feed it. Start from
 * reduce_defaults, since a zeroed struct asks for step 0. */
#pragma once

#include "profile/base/progress.h"
#include "profile/model/checkpoint_rows.h"

struct reduce_options {
    int64_t asked_step; /* the number of a step to keep in full, or NONE */
    /* Replaces the marker that the job was recorded with. NULL keeps that, and "" is none. */
    const char *step_marker;
    /* Unless at_start is 0, the highest moment in [at_start, at_end) gets a SNAPSHOT_ASKED. */
    int64_t at_start, at_end;
    /* If set, this is called for each block as it is freed, and for those live at the end. */
    void (*on_block)(void *context, const struct profile *profile, const struct memory *memory,
                     const struct held_block *block);
    void *context;
    /* If set, this gets each process's profile in place of input.processes, and frees it. Kept
     * steps are then not read from digests. */
    void (*on_process)(void *context, struct profile *profile);
    bool needs_no_old_rows; /* so a long run's rows are only merged, and take no room on disk */
    bool infers_steps;      /* of an imported trace, by the rules for tapes */
    bool wants_shapes;      /* of an imported trace's ops, which cost time and memory */
    bool wants_only_tfprof_model; /* of tfprof's files, whose profile is then left empty */
    /* The paths of a GraphDef and an OpLogProto that go with tfprof's files, or NULL. */
    const char *graph, *op_log;
    /* If set, the start of the tape is gone, and this profile of the whole run gives the steps. */
    const struct profile *known_steps;
    struct progress progress; /* for the readers of inputs */
};

/* A digest is made with these options. */
static const struct reduce_options reduce_defaults = {.asked_step = NONE};

/* Gets the reducer's state as of `time`, the end of the profile's last step. It may add rows. */
typedef void checkpoint_function(void *context, int64_t time, struct state_row **state);
