#include "profile/reduce/memory/block_kinds.h"

/* A product allocates its result first, unless compiled code has done that for it. */
static bool is_workspace(const struct block_story *story)
{
    bool is_no_result =
        story->exec_traits & EXEC_COMPILED && (story->is_freed_in_exec || !story->is_freed);
    return story->is_from_blas && (story->follows_allocation || is_no_result);
}

enum block_kind block_kind_of(const struct block_story *story)
{
    switch (story->role) {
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
    if (story->exec_traits & EXEC_UNSEEN)
        return KIND_UNKNOWN;
    if (is_workspace(story))
        return KIND_WORKSPACE;
    if (story->is_freed_in_exec)
        return KIND_TEMPORARIES;
    if (story->exec_traits & EXEC_UNSHARDING)
        return KIND_UNSHARDED_PARAMETERS;
    if (story->exec_traits & EXEC_RECOMPUTED)
        return KIND_ACTIVATIONS;
    if (story->exec_traits & EXEC_BACKWARD && story->saw_optimizer)
        return KIND_GRADIENTS;
    if (story->exec_traits & (EXEC_BACKWARD | EXEC_OPTIMIZER))
        return story->is_freed ? KIND_TEMPORARIES : KIND_UNKNOWN;
    return story->exec_traits & EXEC_FORWARD || story->serves_one_step ? KIND_ACTIVATIONS
                                                                       : KIND_UNKNOWN;
}
