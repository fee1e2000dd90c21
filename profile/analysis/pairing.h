/* Finds which process of a second run stands for each process of the first. */
#ifndef PROFILE_ANALYSIS_PAIRING_H
#define PROFILE_ANALYSIS_PAIRING_H

#include "profile/model/profile.h"

/* For each of `before`, an index into `after`, or NONE. The caller frees the array. */
int64_t *pair_processes(struct profile *const *before, struct profile *const *after);

#endif
