/* While ops are off, only some blocks are worth reading Python's stack for. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

/* Is told of each allocation and free, on a GPU under that allocator's lock. True for a large
 * block, unless it is a library's workspace: one that was given straight back the last 16 times,
 * and sets no new peak. `device` may be TAPE_HOST_DEVICE. */
bool block_is_worth_a_stack(int device, const struct tape_block *block);
