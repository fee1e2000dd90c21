/* The live memory blocks of each device and level, who holds them, and who did at chosen moments.
 */
#ifndef PROFILE_REDUCER_LEDGERS_H
#define PROFILE_REDUCER_LEDGERS_H

#include "profile/reducer/options.h"
#include "profile/reducer/slices.h"

struct ledgers {
    struct nodes *nodes;
    struct slices *slices;
    const struct reduce_options *options;
    struct ledger **all;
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
    int64_t run;                 /* in the slice, or NONE */
    string_id op;
    bool follows_allocation; /* that op has allocated before */
};

/* Changes to one device and level must come in their order. */
void ledgers_apply(struct ledgers *ledgers, struct slice *slice, const struct block_change *change);

/* A request for `change->bytes` failed. */
void ledgers_fail(struct ledgers *ledgers, struct slice *slice, const struct block_change *change);

/* Records were lost, so the frees of some live blocks may have been. */
void ledgers_note_gap(struct ledgers *ledgers, int64_t time);
void ledgers_restate_peak(struct ledgers *ledgers, const struct tape_peak *peak);

/* Gives a role to the tensor block that is live at the address, if there is one. */
void ledgers_give_role(struct ledgers *ledgers, int64_t device, int64_t address, int64_t role,
                       string_id owner);

/* The size of the tensor block that is live at the address, or 0. */
int64_t ledgers_size_at(const struct ledgers *ledgers, int64_t device, int64_t address);

/* Whether a framework's allocator reports this device's tensors as they happen. */
bool ledgers_has_prompt_tensors(const struct ledgers *ledgers, int64_t device);

/* Whether some of the device's blocks cannot be seen. Its memory then has no figures at all. */
bool ledgers_are_partial(const struct ledgers *ledgers, int64_t device);

/* Takes the blocks and holdings of such devices out of a slice that is closing. */
void ledgers_drop_partial(const struct ledgers *ledgers, struct detail *detail);

/* For the late or the prompt ledgers: adds what is live to the detail's holdings. */
void ledgers_note_holdings(struct ledgers *ledgers, bool late, struct detail *detail);

/* For the late or the prompt ledgers: a step has ended. */
void ledgers_end_step(struct ledgers *ledgers, bool late, int64_t number);

/* The late ledgers are saved after the prompt ones, and into the same rows. */
void ledgers_save(const struct ledgers *ledgers, bool late, struct state_row **rows);

/* Returns false if a row is unsound. */
bool ledgers_restore(struct ledgers *ledgers, const struct state_row *rows);

/* Fills in the profile's memory, snapshots and growth. */
void ledgers_finish(struct ledgers *ledgers);

void ledgers_free(struct ledgers *ledgers);

#endif
