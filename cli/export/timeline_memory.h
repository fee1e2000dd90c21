/* This draws the counters of one device and level over a step, from `start` on: the totals, the
 * largest holders at the step's peak, and the rest. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "profile/model/profile.h"

void timeline_draw_memory(struct chrome_trace *trace, const char *prefix,
                          const struct profile *profile, const struct detail *step,
                          const struct memory *memory, int64_t start);
