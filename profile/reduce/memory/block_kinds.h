/* What a block is for, judged from its role, where it was allocated and when it was freed. */
#ifndef PROFILE_REDUCE_MEMORY_BLOCK_KINDS_H
#define PROFILE_REDUCE_MEMORY_BLOCK_KINDS_H

#include "profile/model/profile.h"

struct block_story {
    int64_t role;            /* enum tape_role, or 0 */
    int64_t exec_traits;     /* of the run that allocated it */
    bool is_from_blas;       /* a matrix product on a GPU allocated it */
    bool follows_allocation; /* in the same op */
    bool saw_optimizer;   /* where no roles are known: it was live when an optimizer step began */
    bool serves_one_step; /* as a batch does */
    bool is_freed, is_freed_in_exec;
};

enum block_kind block_kind_of(const struct block_story *story);

#endif
