#include "profile/reduce/memory/live_block.h"

/* A matrix product allocates its result first, unless compiled code has done that for it. */
static bool is_workspace(const struct live_block *block)
{
    bool is_no_result =
        block->exec_traits & EXEC_COMPILED && (block->is_freed_in_exec || !block->is_freed);
    return block->is_from_blas && (block->follows_allocation || is_no_result);
}

enum block_kind live_block_kind(const struct live_block *block)
{
    switch (block->role) {
    case TAPE_ROLE_PARAMETER:
    case TAPE_ROLE_BUFFER:
        return KIND_PARAMETERS;
    case TAPE_ROLE_UNSHARDED_PARAMETER:
        return KIND_UNSHARDED_PARAMETERS;
    case TAPE_ROLE_GRADIENT:
        return KIND_GRADIENTS;
    case TAPE_ROLE_OPTIMIZER_STATE:
        return KIND_OPTIMIZER_STATE;
    default:
        break;
    }
    if (block->is_bucket)
        return KIND_GRADIENT_BUCKETS;
    if (block->exec_traits & EXEC_UNSEEN)
        return KIND_UNKNOWN;
    if (block->request.extensions && block->request.phase == DURING_EVALUATION &&
        !(block->exec_traits & EXEC_EVALUATING))
        return KIND_GATHERED_OUTPUTS;
    if (is_workspace(block))
        return KIND_WORKSPACE;
    if (block->is_freed_in_exec || block->key == TAPE_TRANSIENT_ADDRESS)
        return KIND_TEMPORARIES;
    if (block->exec_traits & EXEC_UNSHARDING)
        return KIND_UNSHARDED_PARAMETERS;
    if (block->exec_traits & EXEC_RECOMPUTED)
        return KIND_ACTIVATIONS;
    if (block->exec_traits & EXEC_BACKWARD && block->saw_optimizer)
        return KIND_GRADIENTS;
    if (block->exec_traits & (EXEC_BACKWARD | EXEC_OPTIMIZER))
        return block->is_freed ? KIND_TEMPORARIES : KIND_UNKNOWN;
    if (block->exec_traits & EXEC_FORWARD && block->outlives_steps)
        return KIND_PERSISTENT;
    return block->exec_traits & EXEC_FORWARD || block->serves_one_step ? KIND_ACTIVATIONS
                                                                       : KIND_UNKNOWN;
}
