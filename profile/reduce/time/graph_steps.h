/* Counts what steps launch as CUDA graphs and what beside them, in the profile's clues. */
#pragma once

#include "profile/reduce/slices.h"

/* Call it once for each slice, when its work has been resolved and its step has a row. */
void graph_steps_add(struct profile *profile, const struct slice *slice);
