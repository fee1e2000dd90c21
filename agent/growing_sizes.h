/* Finds the sizes of block of which more and more stay live from step to step.
 *
 * Those may be leaking, so each new block of such a size is worth its place even while ops are off.
 * This only counts: the reducer judges what is a leak. It is safe on any thread, under any lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Is told of each allocation (bytes > 0) and free. True for an allocation of such a size. */
bool growing_sizes_note(int64_t bytes);
