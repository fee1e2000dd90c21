/* While ops are off, only some blocks are worth reading Python's stack for. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

/* Is told of each allocation and free of the calling thread. True for a large block, unless it is a
 * library's workspace: one that was given straight back the last 16 times, and sets no new peak. */
bool block_is_worth_a_stack(const struct tape_block *block, bool raises_peak);
