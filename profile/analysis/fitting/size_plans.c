/* The remedies for a job whose batch, model or optimizer is too large. */
#include "profile/analysis/fitting/trial.h"
#include "profile/frameworks/hugging_face.h"
#include "profile/frameworks/pytorch_memory.h"

#include <inttypes.h>

enum {
    LARGEST_BATCH_DIVISOR = 64,
    LOSS_CHUNKS = 8,
    SHOWN_FAMILIES = 3,
};

static bool is_in_step(const struct need *need)
{
    return need->is_training && need->phase >= DURING_FORWARD && need->phase <= DURING_OPTIMIZER;
}

/* Ops flatten the batch with other sizes, so only a power of two is sure to divide it. A small
 * number of rows is the batch size itself. */
static int64_t next_divisor(int64_t divisor, int64_t rows)
{
    if (divisor < LARGEST_BATCH_DIVISOR && rows % (2 * divisor) == 0)
        return 2 * divisor;
    return rows > divisor && rows <= LARGEST_BATCH_DIVISOR ? rows : 0;
}

/* It takes the least division that fits, and stops where more would save next to nothing. */
bool plan_smaller_batch(struct trial *trial)
{
    const struct need *need = trial->need;
    if (need->phase < DURING_FORWARD || need->phase > DURING_EVALUATION)
        return false;
    int64_t *divisor = &trial->changes.batch_divisor;
    *divisor = 1;
    for (int64_t next; (next = next_divisor(*divisor, need->batch_rows));) {
        struct trial further = *trial;
        further.changes.batch_divisor = next;
        if (*divisor > 1 && (is_roomy(trial) || !is_lower(trial, &further)))
            break;
        *divisor = next;
    }
    trial->remedy.factor = *divisor;
    trial->remedy.action =
        is_in_step(need)
            ? text_label("Cut the micro-batch to 1/%" PRId64
                         " of its size, and accumulate gradients "
                         "over %" PRId64 " times as many.",
                         *divisor, *divisor)
            : text_label("Cut the %sbatch to 1/%" PRId64 " of its size.",
                         need->phase == DURING_EVALUATION ? "evaluation's " : "", *divisor);
    return *divisor > 1;
}

bool plan_autocast(struct trial *trial)
{
    const struct dtype_change *change = &trial->need->dtype_change;
    if (!change->has_left_autocast)
        return false;
    trial->changes.uses_autocast = true;
    trial->remedy.action = text_label(
        "Run this call under torch.autocast(\"cuda\", dtype=torch.%s), as earlier steps were.",
        tape_dtype(change->before).name);
    return true;
}

static bool is_of_family(const struct layer *layer, const struct layer *other)
{
    return layer->family_length == other->family_length &&
           strncmp(layer->path, other->path, layer->family_length) == 0;
}

/* Lists each family of layers that keeps activations, as a pattern. The caller frees the text. */
static char *families_text(const struct need *need)
{
    double *activations = need_layer_activations(need);
    const struct layer **families = NULL;
    array_for_each (layer, need->layers) {
        if (activations[layer - need->layers])
            (void)array_find_or_add(known, families, is_of_family(*known, layer), layer);
    }
    char *text = must_format("%s", "");
    for (int64_t i = 0; i < MIN(arrlen(families), SHOWN_FAMILIES); i++)
        must_append(&text, "%s%.*s*", i ? ", " : "", families[i]->family_length, families[i]->path);
    if (arrlen(families) > SHOWN_FAMILIES)
        must_append(&text, " and %td more such lists", arrlen(families) - SHOWN_FAMILIES);
    arrfree(families);
    free(activations);
    return text;
}

bool plan_checkpointing(struct trial *trial)
{
    /* A pass that keeps less than earlier ones may be checkpointed already. */
    if (!is_in_step(trial->need) || arrlen(trial->need->layers) < 2 || trial->need->keeps_less)
        return false;
    char *families = families_text(trial->need);
    trial->changes.checkpoints_layers = true;
    trial->remedy.action = text_label(
        "Checkpoint each layer of %s, with torch.utils.checkpoint or " TRAINER_CHECKPOINTING(
            "True") ".",
        families);
    free(families);
    return true;
}

bool plan_chunked_loss(struct trial *trial)
{
    if (!is_in_step(trial->need) || !trial->need->vocabulary)
        return false;
    trial->remedy.factor = trial->changes.loss_chunks = LOSS_CHUNKS;
    trial->remedy.action = text_label("Compute the logits (%" PRId64
                                      " wide) and their loss in %d checkpointed chunks of tokens, "
                                      "or use a fused linear cross-entropy such as Liger's.",
                                      trial->need->vocabulary, LOSS_CHUNKS);
    return true;
}

/* Less state than gradients has been sharded or shrunk already. An optimizer that has not shown
 * itself counts only where nothing else would help. */
static bool has_full_state(const struct trial *trial)
{
    const struct need *need = trial->need;
    enum guess guess = trial->is_model_too_large ? GUESS_HIGH : GUESS_LOW;
    return need->is_training && need->state[guess] >= 0.9 * need->gradients[guess] &&
           need->state[guess] > 0;
}

bool plan_sharded_state(struct trial *trial)
{
    const struct need *need = trial->need;
    int64_t ranks = need->profile->process.world_size;
    bool uses_fsdp =
        array_find(site, need->profile->sites, site->traits & EXEC_UNSHARDING) ||
        array_find(block, need->profile->held_blocks, block->kind == KIND_UNSHARDED_PARAMETERS);
    if (ranks < 2 || uses_fsdp || !has_full_state(trial) ||
        array_find(node, need->profile->nodes,
                   optimizer_shards_state(profile_text(need->profile, node->name))))
        return false;
    trial->remedy.factor = trial->changes.state_divisor = ranks;
    trial->remedy.action = text_label("Shard the optimizer's state over the %" PRId64
                                      " ranks, with ZeroRedundancyOptimizer or ZeRO stage 1.",
                                      ranks);
    return true;
}

bool plan_smaller_state(struct trial *trial)
{
    const struct need *need = trial->need;
    /* State has the type of its parameter. */
    const struct need_block *sample =
        array_find(block, need->moments->blocks,
                   (block->use == USE_STATE || block->held.is_trainable) &&
                       shape_bytes(&block->held.request.shape));
    int64_t bytes = sample ? tape_dtype(sample->held.request.shape.dtype).bytes : 0;
    if (bytes < 2 || !has_full_state(trial))
        return false;
    trial->remedy.factor = bytes;
    trial->changes.state_divisor = trial->changes.halves_weights ? bytes / 2 : bytes;
    trial->changes.fuses_optimizer = true;
    trial->remedy.action = text_label("Keep the optimizer's state in 8 bits, as bitsandbytes' and "
                                      "torchao's AdamW8bit do.");
    return true;
}

bool plan_fused_optimizer(struct trial *trial)
{
    trial->changes.fuses_optimizer = true;
    trial->remedy.action =
        text_label("Give the optimizer fused=True, or else foreach=False, so that "
                   "its step needs no copy of all parameters.");
    return has_full_state(trial);
}

bool plan_half_weights(struct trial *trial)
{
    if (!trial->is_model_too_large)
        return false;
    array_for_each (block, trial->need->moments->blocks) {
        const struct shape *shape = &block->held.request.shape;
        if (block->held.kind == KIND_PARAMETERS && shape->rank &&
            tape_dtype(shape->dtype).bytes < 4)
            return false;
    }
    trial->changes.halves_weights = true;
    trial->remedy.action = text_label("Keep the weights in 16 bits, with model.to(torch.bfloat16), "
                                      "which halves their gradients and state too.");
    return true;
}
