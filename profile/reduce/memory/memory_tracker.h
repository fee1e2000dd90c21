/* Follows the live memory blocks of each device and level: who holds them, and who did at the peak,
 * at a failed request and at the time that the options ask for.
 *
 * Each device and level has one table. An immediate table gets its changes as the host makes them.
 * A late table gets them from CUPTI when their slice closes, and so runs behind. A function with
 * `late` acts on one of those two kinds. Apply the changes, end each step, and finish once. */
#pragma once

#include "profile/reduce/host/nodes.h"
#include "profile/reduce/memory/garbage.h"
#include "profile/reduce/memory/new_tensors.h"
#include "profile/reduce/options.h"
#include "profile/reduce/slices.h"

struct memory_tracker {
    struct profile *profile;
    struct nodes *nodes;
    struct slices *slices;
    const struct reduce_options *options;
    struct block_table *tables;
    struct garbage_finder garbage;
    struct map node_and_op_ids, site_ids;
    struct new_tensors new_tensors;
    int64_t optimizer_began; /* when the latest optimizer step did */
    int64_t unseen;          /* bits of enum tape_unseen_memory */
    bool has_job_failed, has_job_failed_of_memory;
    bool is_planned; /* by a compiler, as in JAX, whose one call has all passes */
};

struct block_change {
    enum memory_level level;
    bool is_late; /* applied when its slice closes, as all of its table's changes then are */
    int64_t time, device, address, bytes;
    int64_t allocated, reserved; /* the allocator's own totals, or NONE */
    int64_t exec;                /* in the slice, or NONE */
    string_id op;
    bool follows_allocation; /* that op has allocated before */
    bool is_in_collection;   /* its thread is running Python's garbage collector */
    uint32_t thread;         /* 0 if unknown */
    int64_t live_since;      /* of a transient block; else 0 */
};

/* Changes to one device and level must come in their order. */
void memory_tracker_apply(struct memory_tracker *tracker, struct slice *slice,
                          const struct block_change *change);

/* A request for `change->bytes` failed. */
void memory_tracker_fail(struct memory_tracker *tracker, struct slice *slice,
                         const struct block_change *change);

/* Records were lost, so the frees of some live blocks may have been. */
void memory_tracker_note_gap(struct memory_tracker *tracker, int64_t time);

/* Raises a peak to the allocator's own figure, which is higher if the peak lay in a gap. */
void memory_tracker_restate_peak(struct memory_tracker *tracker, const struct tape_peak *peak);

/* Gives a role to the tensor block that is live at the address, if there is one. */
void memory_tracker_give_role(struct memory_tracker *tracker, int64_t device, int64_t address,
                              int64_t role, string_id owner);

/* A block goes by the first function that takes it, unless one that trains takes it too. */
void memory_tracker_note_argument(struct memory_tracker *tracker,
                                  const struct tape_argument *argument);
void memory_tracker_donate(struct memory_tracker *tracker, const struct tape_donation *donation);

void memory_tracker_note_trainable(struct memory_tracker *tracker, int64_t device, int64_t address);

/* The size of the tensor block that is live at the address, or 0. */
int64_t memory_tracker_size_at(const struct memory_tracker *tracker, int64_t device,
                               int64_t address);

/* Whether a framework's allocator reports this device's tensors as they happen. */
bool memory_tracker_has_allocator(const struct memory_tracker *tracker, int64_t device);

/* Takes out of a closing slice the blocks and holdings of each device on which some blocks cannot
 * be seen. Such a device's memory has no figures at all. */
void memory_tracker_drop_partial(const struct memory_tracker *tracker, struct detail *detail);

/* Adds what is live now to the detail's holdings. */
void memory_tracker_note_holdings(struct memory_tracker *tracker, bool late, struct detail *detail);

/* If the slice ends a step, this samples what is live for the trends. */
void memory_tracker_end_step(struct memory_tracker *tracker, bool late, const struct slice *slice);

/* The late tables are saved after the immediate ones, and into the same rows. */
void memory_tracker_save(const struct memory_tracker *tracker, bool late, struct state_row **rows);

/* Returns false if a row is unsound. */
bool memory_tracker_restore(struct memory_tracker *tracker, const struct state_row *rows);

/* Fills in the profile's memory, snapshots and growth. */
void memory_tracker_finish(struct memory_tracker *tracker);

void memory_tracker_free(struct memory_tracker *tracker);
