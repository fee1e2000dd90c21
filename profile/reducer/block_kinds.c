#include "profile/reducer/block_kinds.h"

/* A product allocates its result first, unless compiled code has done that for it. */
static bool is_workspace(const struct block_story *story)
{
    bool is_no_result =
        story->run_traits & RUN_COMPILED && (story->is_freed_in_run || !story->is_freed);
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
    if (story->run_traits & RUN_UNSEEN)
        return KIND_UNKNOWN;
    if (is_workspace(story))
        return KIND_WORKSPACE;
    if (story->is_freed_in_run)
        return KIND_TEMPORARIES;
    if (story->run_traits & RUN_UNSHARDING)
        return KIND_UNSHARDED_PARAMETERS;
    if (story->run_traits & RUN_RECOMPUTED)
        return KIND_ACTIVATIONS;
    if (story->run_traits & RUN_BACKWARD && story->saw_optimizer)
        return KIND_GRADIENTS;
    if (story->run_traits & (RUN_BACKWARD | RUN_OPTIMIZER))
        return story->is_freed ? KIND_TEMPORARIES : KIND_UNKNOWN;
    return story->run_traits & RUN_FORWARD || story->serves_one_step ? KIND_ACTIVATIONS
                                                                     : KIND_UNKNOWN;
}
