/* What the agent and the reducer both read from the name of a region of torch.compile. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* In "Torch-Compiled Region: 2/1" the 2 is the function, and the 1 counts its recompilations. Where
 * PyTorch gives no numbers, every function is 0. */
static inline int64_t tape_region_function(const char *name)
{
    return strtol(name + strcspn(name, "0123456789"), NULL, 10);
}
