/* Finds whether a job that ran out of memory was training, and if so how large its gradients and
 * its optimizer's state are, or would have been. */
#include "profile/analysis/fitting/need.h"

#include "profile/frameworks/pytorch_memory.h"
#include "profile/model/step_rows.h"

/* A teacher's parameters may require gradients and never get any. So its model must have run under
 * autograd, and its own module too unless the job died before that. */
static double sure_gradients(const struct need *need)
{
    const struct profile *profile = need->profile;
    struct map with_grad = {0};
    const char **roots = NULL;
    array_for_each (site, profile->sites) {
        if (!site->module || site->traits & EXEC_BACKWARD)
            continue;
        const char *path = profile_text(profile, site->module);
        map_add(&with_grad, site->module, site->traits & EXEC_WITH_GRAD);
        if (site->traits & EXEC_WITH_GRAD)
            (void)array_find_or_add(root, roots, modules_share_root(*root, path), path);
    }
    double bytes = 0;
    array_for_each (block, need->moments->blocks) {
        const char *path = profile_text(profile, block->held.module);
        if (block->held.is_trainable && map_get(&with_grad, block->held.module, true) &&
            array_find(root, roots, modules_share_root(*root, path)))
            bytes += block->bytes;
    }
    arrfree(roots);
    map_free(&with_grad);
    return bytes;
}

static double most_of_use(const struct need *need, enum block_use use)
{
    double most = 0;
    array_for_each (moment, need->moments) {
        double bytes = 0;
        array_for_each (block, moment->blocks)
            bytes += block->use == use ? block->bytes : 0;
        most = MAX(most, bytes);
    }
    return most;
}

static void find_gradients(struct need *need)
{
    double seen = most_of_use(need, USE_GRADIENT), trainable = 0;
    array_for_each (block, need->moments->blocks) {
        trainable += block->held.is_trainable ? block->bytes : 0;
        if (block->held.is_trainable)
            need->largest_trainable = MAX(need->largest_trainable, block->bytes);
    }
    bool is_whole = (need->has_all_grads && seen) || !need->is_training;
    need->gradients[GUESS_LOW] = is_whole ? seen : MAX(seen, sure_gradients(need));
    need->gradients[GUESS_HIGH] =
        is_whole && !need->is_unlike_earlier ? seen : MAX(seen, trainable);
}

/* An optimizer that has not shown itself is likely to be Adam. */
static void find_state(struct need *need)
{
    double seen = most_of_use(need, USE_STATE);
    struct optimizer_state copies = {0};
    array_for_each (node, need->profile->nodes) {
        if (!copies.most)
            copies = optimizer_state_of(profile_text(need->profile, node->name));
    }
    /* Other libraries' optimizers have the same names, and may keep 8 bits. */
    array_for_each (block, need->moments->blocks) {
        if (block->use == USE_STATE && tape_dtype(block->held.request.shape.dtype).bytes == 1 &&
            block->held.request.shape.rank)
            copies.least = 0;
    }
    bool is_whole = need->has_updated || !need->is_training;
    need->is_state_known = is_whole || copies.most;
    need->state[GUESS_LOW] =
        is_whole ? seen : MAX(seen, (double)copies.least * need->gradients[GUESS_LOW]);
    need->state[GUESS_HIGH] =
        is_whole ? seen : MAX(seen, (double)(copies.most ?: 2) * need->gradients[GUESS_HIGH]);
    /* Layers that are no longer frozen get state in proportion. */
    if (is_whole && need->gradients[GUESS_LOW])
        need->state[GUESS_HIGH] *= need->gradients[GUESS_HIGH] / need->gradients[GUESS_LOW];
}

static bool is_recorded(const struct need_block *block)
{
    return block->held.module && block->held.kind == KIND_ACTIVATIONS &&
           block->held.traits & EXEC_WITH_GRAD;
}

static bool is_recorded_in_eval_mode(const struct need_block *block)
{
    return is_recorded(block) && block->held.traits & EXEC_EVALUATING;
}

/* A perceptual loss or an adversarial attack does that. Such a pass frees the model's activations
 * within its own step. */
static bool has_differentiated_eval_mode(const struct need *need)
{
    array_for_each (moment, need->moments) {
        int64_t step = memory_step_at(need->profile, moment->snapshot->time);
        if (moment->phase == DURING_BACKWARD &&
            array_find(block, moment->blocks,
                       is_recorded_in_eval_mode(block) && block->held.freed_at != NONE &&
                           block->held.freed_at < need->failure->time &&
                           memory_step_at(need->profile, block->held.freed_at) == step))
            return true;
    }
    return false;
}

/* Autograd keeps nothing for a frozen model. */
static bool records_in_eval_mode(const struct need *need)
{
    const struct profile *profile = need->profile;
    const struct need_block *first = NULL;
    for (const struct need_block *block = need->moments->blocks;
         block < &arrlast(need->moments->blocks); block++) {
        if (!block->is_in_failing_pass || !is_recorded(block))
            continue;
        /* A model's mode is known only after its first op. */
        if (first && !is_recorded_in_eval_mode(block))
            return false;
        first = first ?: is_recorded_in_eval_mode(block) ? block : NULL;
    }
    return first && array_find(block, need->moments->blocks,
                               block->held.is_trainable &&
                                   modules_share_root(profile_text(profile, block->held.module),
                                                      profile_text(profile, first->held.module)));
}

static enum idle_graph idle_graph_of(const struct need *need)
{
    if (!records_in_eval_mode(need))
        return IDLE_GRAPH_NONE;
    if (need->phase == DURING_EVALUATION)
        return has_differentiated_eval_mode(need) ? IDLE_GRAPH_NONE : IDLE_GRAPH_SURE;
    /* Hugging Face loads its models in evaluation mode, and they are often trained in it. */
    if (need->phase != DURING_FORWARD || need->has_trained ||
        array_find(node, need->profile->nodes,
                   is_in_optimizer(profile_text(need->profile, node->name))))
        return IDLE_GRAPH_NONE;
    bool has_called_before =
        (need->gatherings && need->repeats_model) ||
        array_find(step, need->profile->steps,
                   step->rule == RULE_MODEL_CALLS && step->end < need->failure->time);
    return has_called_before ? IDLE_GRAPH_SURE : IDLE_GRAPH_POSSIBLE;
}

void need_find_training(struct need *need)
{
    need->idle_graph = idle_graph_of(need);
    need->is_training = need->has_trained ||
                        (need->idle_graph != IDLE_GRAPH_SURE &&
                         array_find(block, need->moments->blocks,
                                    block->held.request.phase == DURING_FORWARD &&
                                        block->held.module && block->held.kind != KIND_PARAMETERS &&
                                        block->held.traits & EXEC_WITH_GRAD));
    find_gradients(need);
    if (need->idle_graph == IDLE_GRAPH_POSSIBLE)
        need->gradients[GUESS_LOW] = 0;
    find_state(need);
}
