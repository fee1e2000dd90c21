/* Gives places to the time of steps without ops that has none of its own.
 *
 * Such steps say how much time a category takes, and name the line of a wait or a stall. But they
 * do not say between which ops the short gaps lie, or where in the backward pass anything was. So
 * that time is shared out as it lies in the steps with ops. No sum changes. */
#pragma once

#include "profile/analysis/time_split.h"

/* `steps` is the number of the split's steps that lack ops. Its places need not be in order. */
void unrecorded_places_share_out(struct time_split *split, int64_t steps);
