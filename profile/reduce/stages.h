/* The inside of the reducer, for the files that make up reducer.h. */
#ifndef PROFILE_REDUCE_STAGES_H
#define PROFILE_REDUCE_STAGES_H

#include "profile/reduce/memory/driver_memory.h"
#include "profile/reduce/order/sorter.h"
#include "profile/reduce/rows/kept_steps.h"
#include "profile/reduce/rows/totals.h"
#include "profile/reduce/steps/step_finder.h"

struct reducer {
    struct profile *profile;
    struct reduce_options options;
    struct nodes nodes;
    struct sorter sorter;
    int64_t newest_arrival, sorted_until;
    struct step_finder finder;
    struct queue undecided;
    int64_t now, records; /* as far as they have been applied */
    struct slices slices;
    struct host host;
    struct launches launches;
    struct memory_tracker memory;
    struct driver_memory driver_memory;
    struct totals totals;
    struct kept_steps kept_steps;
    bool starts_with_gap;
    int64_t resumed_at; /* the end of the checkpoint's last step, or 0 */
    bool wants_checkpoint;
    checkpoint_function *on_checkpoint;
    void *checkpoint_context;
    int pending_checkpoints;
};

/* Hands a record to the stages that it concerns. Records come in time order. */
void reducer_apply(struct reducer *reducer, const struct tape_record *record);

/* The stages that follow the host are saved when a step's host side ends, and the others when the
 * step closes: so each is saved as of that step. */
void reducer_save_host_side(struct reducer *reducer, struct slice *slice);
void reducer_save_device_side(struct reducer *reducer, struct state_row **rows);

#endif
