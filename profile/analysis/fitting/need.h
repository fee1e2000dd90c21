/* What a job that ran out of memory needs on one GPU: its blocks at the failure and at the peak of
 * each phase, and what each block depends on.
 *
 * need_of() sorts the blocks, projection.h says what their peak would be after a change, and
 * remedies.h tries the changes that users can make. Sizes are doubles, since they get scaled. */
#pragma once

#include "profile/analysis/memory.h"
#include "profile/base/map.h"

/* A job that died never showed its peak, so each figure is worked out twice. The low one is a
 * bound: it has only what is sure to come. The high one also has what is likely to. */
enum guess {
    GUESS_LOW,
    GUESS_HIGH,
    GUESS_COUNT
};

enum block_use {
    USE_FIXED, /* parameters, and whatever else no remedy changes */
    USE_WORKSPACE,
    USE_GRADIENT,
    USE_STATE,
    USE_OPTIMIZER_SCRATCH,
    USE_BATCH,       /* its size goes with the batch's size or length */
    USE_MAYBE_BATCH, /* it does in the low guess, and is fixed in the high one */
    USE_COUNT
};

/* Whether a tensor of a pass has the batch among its sizes. The most certain to shrink is first. */
enum batch_dimension {
    BATCH_PRESENT,
    BATCH_ASSUMED,  /* it shrinks in both guesses, but no job is sure to fit for that reason */
    BATCH_UNLIKELY, /* it shrinks only in the low guess */
    BATCH_ABSENT,
};

struct need_block {
    struct held_block held; /* the failed request is a block too */
    double bytes;           /* without what the allocator added, if that is known */
    enum block_use use;
    enum batch_dimension batch_dimension;
    int64_t layer;             /* of a block that a layer's forward pass made, or NONE */
    bool is_logits;            /* or has their shape */
    bool is_log_probabilities; /* of a loss that will be differentiated */
    bool is_scratch;           /* an op took it for no tensor, by a rule of its own */
    bool is_leaked;            /* its site grows step after step */
    bool is_garbage;           /* its site had blocks at the failure that only a collection frees */
    bool is_gathered;          /* its site grows within the period of the failure */
    bool is_cast;              /* it is autocast's copy of a parameter */
    bool is_converted;         /* it is a copy of any tensor in another dtype */
    bool is_retyped;         /* its op's dtype differs between the failing pass and earlier ones */
    bool is_in_failing_pass; /* it goes with the batch, and is from the period of the failure */
    /* How many times as large the failing pass would have made it: as that was, and under autocast.
     * They are 0 for a block that it would not have made. */
    double batch_ratio[GUESS_COUNT], autocast_ratio[GUESS_COUNT];
};

struct moment {
    const struct snapshot *snapshot;
    enum memory_phase phase;
    bool is_earlier;           /* than the period of the failure */
    double slack;              /* what the allocator has added to the blocks */
    struct need_block *blocks; /* the oldest first */
};

/* A module whose name is a number, such as Model/layers/3, with all that it holds. */
struct layer {
    char *path;
    int family_length; /* of the path without the number */
    double parameter_bytes;
    bool may_downsample; /* so that those after it may keep less */
};

/* A site whose blocks pile up within one step or one evaluation. */
struct gathering {
    int64_t site;
    int64_t rounds;
    int64_t bytes_per_round;
    int64_t live_bytes; /* without the failed request */
    bool is_concatenation;
};

/* The keys and values that a model keeps of all tokens so far. It is zeroed if there are none. */
struct token_cache {
    int64_t bytes, bytes_per_token, new_tokens;
};

/* One tensor in the failing batch and in an earlier one. It is zeroed unless batches have grown. */
struct batch_change {
    struct shape now, before;
};

static inline double batch_change_ratio(const struct batch_change *change)
{
    return (double)shape_elements(&change->now) / (double)shape_elements(&change->before);
}

/* The dtype of the same ops in the failing pass and in earlier ones, if its size differs. */
struct dtype_change {
    bool is_known;
    int64_t now, before;
    bool is_throughout; /* no op has kept the earlier dtype */
    bool has_left_autocast;
    bool is_only_change; /* under autocast, the pass would differ from those only in its sizes */
};

static inline double dtype_change_factor(const struct dtype_change *change)
{
    return (double)tape_dtype(change->now).bytes / (double)tape_dtype(change->before).bytes;
}

/* Whether autograd records a graph that no backward pass will use. */
enum idle_graph {
    IDLE_GRAPH_NONE,
    IDLE_GRAPH_POSSIBLE, /* the job died in its very first call of the model */
    IDLE_GRAPH_SURE,
};

struct need {
    const struct profile *profile;
    const struct snapshot *failure;
    enum memory_phase phase;
    struct moment *moments; /* the first is the failure */
    struct layer *layers;
    struct gathering *gatherings; /* the largest first */
    bool repeats_model;           /* those are whole calls of the model, and no loop inside it */
    struct token_cache cache;
    bool has_begun_cache; /* it died in a prefill, before that could be seen to grow */
    enum idle_graph idle_graph;
    double leak_per_step;
    bool has_parameters;
    bool is_training;       /* the failure is in a step, or follows one */
    bool has_trained;       /* a backward pass or an optimizer step has begun */
    bool has_updated;       /* an optimizer step has ended */
    bool has_all_grads;     /* a backward pass has ended */
    int64_t batch_rows;     /* a multiple of the batch size, or 0 if unknown */
    int64_t vocabulary;     /* the last size of the logits, or 0 */
    struct shape embedding; /* of the largest parameter that looks like a vocabulary's */
    double largest_trainable;
    /* When they are whole. */
    double gradients[GUESS_COUNT], state[GUESS_COUNT];
    bool is_state_known;
    struct batch_change batch_change;
    struct dtype_change dtype_change;
    bool keeps_less;        /* than earlier passes had by the same point */
    bool is_unlike_earlier; /* the failing pass differs from earlier ones in more than its sizes */
};

/* `failure` must be one of the profile's snapshots. */
struct need need_of(const struct profile *profile, const struct snapshot *failure);
void need_free(struct need *need);

/* Recordings from before phases were followed have only the traits of the failed request. */
enum memory_phase failure_phase(const struct profile *profile, const struct snapshot *failure);

/* need_of() calls this before the blocks have their uses. */
void need_find_batch_dimensions(struct need *need);

/* need_of() calls these in this order, once the blocks have their uses. */
void need_find_growth(struct need *need);
void need_compare_dtypes(struct need *need);
void need_compare_batches(struct need *need);
void need_find_training(struct need *need);
void need_find_prefill(struct need *need);
void need_carry_unbatched(struct need *need); /* from the failure to the earlier moments */

static inline bool need_is_in_pass(const struct need *need)
{
    return need->phase == DURING_FORWARD || need->phase == DURING_BACKWARD;
}

static inline const struct site *site_of(const struct need *need, const struct need_block *block)
{
    return &need->profile->sites[block->held.site];
}

/* What a model concatenates for itself has to stay on the GPU. */
static inline bool gathering_is_in_model(const struct need *need, const struct gathering *gathering)
{
    return gathering->is_concatenation && need->profile->sites[gathering->site].module;
}

static inline bool is_of_batch(const struct need_block *block)
{
    return block->use == USE_BATCH || block->use == USE_MAYBE_BATCH;
}

/* Whether the block was allocated in the step or the evaluation that the moment lies in. */
static inline bool is_of_period(const struct moment *moment, const struct need_block *block)
{
    return block->held.allocated_at >= moment->snapshot->period_start;
}
