/* This writes one step of a profile as a timeline: the critical path, host threads and their
 * samples, each GPU's lost time and streams, the flows between slices, and memory. timeline_write()
 * does it all, and the other functions are for timelines that have other contents. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "profile/model/profile.h"

int timeline_write(const char *path, const struct profile *profile, const struct detail *step,
                   struct timeline_counts *counts, struct error *error);

/* Opens a trace whose metadata has the step's number and the profile's caveats. */
int timeline_open(struct chrome_trace *trace, const char *path, const struct profile *profile,
                  int64_t number, int64_t origin, struct error *error);

/* Draws a step, with `prefix` before the title of each process. Returns the lane of
 * each piece of its work, which the caller frees. */
struct lane *timeline_draw(struct canvas *canvas, const char *prefix, const struct profile *profile,
                           const struct detail *step);

/* Returns the start of the step, or that of its work or blocks if they come earlier. */
int64_t timeline_earliest_time(const struct detail *step);
