/* This writes one step of a profile as a timeline: host threads, then each GPU's streams, then the
 * flows between slices, then memory. timeline_write() does it all, and the other functions are for
 * timelines that have other contents. */
#ifndef CLI_EXPORT_TIMELINE_H
#define CLI_EXPORT_TIMELINE_H

#include "cli/export/chrome_trace.h"
#include "profile/model/profile.h"

int timeline_write(const char *path, const struct profile *profile, const struct detail *step,
                   struct timeline_counts *counts, struct error *error);

/* Opens a trace whose metadata has the step's number and the profile's caveats. */
int timeline_open(struct chrome_trace *trace, const char *path, const struct profile *profile,
                  int64_t number, int64_t origin, struct error *error);

/* Adds a step to an open trace, with `prefix` before the title of each group. Returns the lane of
 * each piece of its work, which the caller frees. */
struct lane *timeline_draw(struct chrome_trace *trace, const char *prefix,
                           const struct profile *profile, const struct detail *step);

int64_t timeline_earliest_time(const struct detail *step);

#endif
