/* Finds which process of a second run stands for each process of the first. It pairs those of the
 * same rank and program first, then those of the same rank, and others only if that found none. */
#pragma once

#include "profile/model/profile.h"

/* Returns an index into `after`, or NONE, for each of `before`. The caller frees the array. */
int64_t *pair_processes(struct profile *const *before, struct profile *const *after);
