/* Notes in a step's detail when a GPU did not compute and why, so that its timeline can show that.
 *
 * The sweep adds each interval that it charges, by device and then by time, and finishes the list
 * once for each slice. Neighbours of one category become one stretch, and short ones are dropped.
 */
#pragma once

#include "profile/reduce/time/place_sums.h"

void lost_stretches_add(struct lost_stretch **stretches, int64_t device,
                        const struct time_place *place, int64_t start, int64_t end);

void lost_stretches_finish(struct lost_stretch **stretches);

/* A kernel whose record is missing would pass for idle time, in its own step and in the next. This
 * drops the stretches of such a step, once that has its row. */
void lost_stretches_drop_unsure(struct detail *detail, const struct profile *profile);
