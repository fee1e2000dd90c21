/* Gives each launched piece of work its run: that of its op, or a new one for a replayed graph's
 * node, a collective, or work that no op launched. */
#ifndef PROFILE_REDUCER_WORK_RUNS_H
#define PROFILE_REDUCER_WORK_RUNS_H

#include "profile/reducer/slices.h"

/* Leaves the work in launch order, which takes away the last trace of the order of arrival. */
void work_runs_assign(struct nodes *nodes, struct slice *slice);

#endif
