/* Gives each launched piece of work its exec when its slice closes: that of its op, or a new one
 * for a replayed graph's node, a collective, or work that no op launched. */
#pragma once

#include "profile/reduce/host/nodes.h"
#include "profile/reduce/slices.h"

/* Leaves the work in launch order, which takes away the last trace of the order of arrival. */
void work_execs_assign(struct nodes *nodes, struct slice *slice);
