/* This draws the counters of one device and level over a step, from `start` on: the totals, the
 * largest holders at the step's peak, and the rest. */
#pragma once

#include "cli/export/canvas.h"
#include "profile/model/profile.h"

void timeline_draw_memory(struct canvas *canvas, const char *prefix, const struct profile *profile,
                          const struct detail *step, const struct memory *memory, int64_t start);
