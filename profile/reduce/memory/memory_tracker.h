/* The live memory blocks of each device and level, who holds them, and who did at chosen moments.
 */
#ifndef PROFILE_REDUCE_MEMORY_MEMORY_TRACKER_H
#define PROFILE_REDUCE_MEMORY_MEMORY_TRACKER_H

#include "profile/reduce/options.h"
#include "profile/reduce/slices.h"

struct memory_tracker {
    struct nodes *nodes;
    struct slices *slices;
    const struct reduce_options *options;
    struct block_table **all;
    struct map node_and_op_ids, site_ids;
    int64_t optimizer_began; /* most recently */
    int64_t unseen;          /* bits of enum tape_unseen_memory */
    bool has_job_failed, has_job_failed_of_memory;
};

struct block_change {
    enum memory_level level;
    bool is_late; /* applied when its slice closes, as all of its ledger's changes then are */
    int64_t time, device, address, bytes;
    int64_t allocated, reserved; /* the allocator's own totals, or NONE */
    int64_t exec;                /* in the slice, or NONE */
    string_id op;
    bool follows_allocation; /* that op has allocated before */
};

/* Changes to one device and level must come in their order. */
void memory_tracker_apply(struct memory_tracker *tracker, struct slice *slice,
                          const struct block_change *change);

/* A request for `change->bytes` failed. */
void memory_tracker_fail(struct memory_tracker *tracker, struct slice *slice,
                         const struct block_change *change);

/* Records were lost, so the frees of some live blocks may have been. */
void memory_tracker_note_gap(struct memory_tracker *tracker, int64_t time);
void memory_tracker_restate_peak(struct memory_tracker *tracker, const struct tape_peak *peak);

/* Gives a role to the tensor block that is live at the address, if there is one. */
void memory_tracker_give_role(struct memory_tracker *tracker, int64_t device, int64_t address,
                              int64_t role, string_id owner);

/* The size of the tensor block that is live at the address, or 0. */
int64_t memory_tracker_size_at(const struct memory_tracker *tracker, int64_t device,
                               int64_t address);

/* Whether a framework's allocator reports this device's tensors as they happen. */
bool memory_tracker_has_prompt_tensors(const struct memory_tracker *tracker, int64_t device);

/* Whether some of the device's blocks cannot be seen. Its memory then has no figures at all. */
bool memory_tracker_is_partial(const struct memory_tracker *tracker, int64_t device);

/* Takes the blocks and holdings of such devices out of a slice that is closing. */
void memory_tracker_drop_partial(const struct memory_tracker *tracker, struct detail *detail);

/* For the late or the prompt ledgers: adds what is live to the detail's holdings. */
void memory_tracker_note_holdings(struct memory_tracker *tracker, bool late, struct detail *detail);

/* For the late or the prompt ledgers: a step has ended. */
void memory_tracker_end_step(struct memory_tracker *tracker, bool late, int64_t number);

/* The late ledgers are saved after the prompt ones, and into the same rows. */
void memory_tracker_save(const struct memory_tracker *tracker, bool late, struct state_row **rows);

/* Returns false if a row is unsound. */
bool memory_tracker_restore(struct memory_tracker *tracker, const struct state_row *rows);

/* Fills in the profile's memory, snapshots and growth. */
void memory_tracker_finish(struct memory_tracker *tracker);

void memory_tracker_free(struct memory_tracker *tracker);

#endif
