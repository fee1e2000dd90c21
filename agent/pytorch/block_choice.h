/* While ops are off, only some blocks are worth reading Python's stack for. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

/* Is told of each allocation and free, on a GPU under that allocator's lock. True for a block that
 * sets a new peak. True for a large one too, unless it is a library's workspace: one that was freed
 * at once the last 16 times. `device` may be TAPE_HOST_DEVICE. */
bool block_is_worth_a_stack(int device, const struct tape_block *block);
