/* Draws the sampled Python stacks of one thread as a flame chart over time. */
#pragma once

#include "cli/export/canvas.h"
#include "profile/model/profile.h"

/* The track gets a slice for the functions at both ends of a stack, and one for the last line. */
void timeline_draw_samples(struct canvas *canvas, struct track *track,
                           const struct profile *profile, const struct detail *step,
                           int64_t thread);
