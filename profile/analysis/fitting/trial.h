/* A remedy while it is being tried out. Each kind has a function that says whether it applies. If
 * so, that has added to the trial's changes and written the action. remedies.c judges the result.
 */
#pragma once

#include "profile/analysis/fitting/projection.h"
#include "profile/analysis/fitting/remedy.h"
#include "profile/analysis/fitting/room.h"

enum {
    LEAST_SAVING_PERCENT = 5
};

/* The allocator's cache wastes some of the room. */
#define USABLE_SHARE 0.9

struct trial {
    const struct need *need;
    struct room room;
    bool is_model_too_large; /* even with no batch at all */
    struct changes changes;
    struct remedy remedy;
};

static inline double peak_of(const struct trial *trial, enum guess guess)
{
    return projected_peak(trial->need, &trial->changes, guess);
}

static inline bool is_roomy(const struct trial *trial)
{
    return peak_of(trial, GUESS_HIGH) <= USABLE_SHARE * trial->room.likely;
}

/* Whether the second trial's peak is likely to be worth its change. */
static inline bool is_lower(const struct trial *before, const struct trial *after)
{
    return 100 * peak_of(after, GUESS_HIGH) <=
           (100 - LEAST_SAVING_PERCENT) * peak_of(before, GUESS_HIGH);
}

/* These are in growth_plans.c. */
bool plan_no_grad(struct trial *trial);
bool plan_collecting(struct trial *trial);
bool plan_offloading(struct trial *trial);
bool plan_stopping_growth(struct trial *trial);
bool plan_releasing_rounds(struct trial *trial);
bool plan_shorter_sequences(struct trial *trial);

/* These are in size_plans.c. */
bool plan_autocast(struct trial *trial);
bool plan_checkpointing(struct trial *trial);
bool plan_chunked_loss(struct trial *trial);
bool plan_sharded_state(struct trial *trial);
bool plan_smaller_state(struct trial *trial);
bool plan_fused_optimizer(struct trial *trial);
bool plan_half_weights(struct trial *trial);
bool plan_smaller_batch(struct trial *trial);
