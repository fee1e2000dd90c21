/* Puts the roles of blocks on the tape, once for each block's lifetime. Takes no lock. */
#pragma once

#include "agent/pytorch/tensors.h"
#include "tape/records.h"

/* A block keeps its first role and module, so tied and flattened weights have one owner. */
void labels_put(struct tensor_storage block, enum tape_role role, int64_t module);

/* May be false for a block that has a role, but is never true for one that has none. */
bool labels_has(struct tensor_storage block);

/* An allocator reported a block at this address, given out or taken back. */
void labels_forget(struct tensor_storage block);

/* For a new tape. */
void labels_forget_all(void);

/* Of the block that starts there, or 0. */
enum tape_role labels_role_at(const void *address);
