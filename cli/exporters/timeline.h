/* One step as a timeline: host threads, then each GPU's streams, then memory. */
#ifndef CLI_EXPORTERS_TIMELINE_H
#define CLI_EXPORTERS_TIMELINE_H

#include "cli/exporters/chrome_trace.h"
#include "profile/profile.h"

int timeline_write(const char *path, const struct profile *profile, const struct detail *step,
                   struct timeline_counts *counts, struct error *error);

/* Adds a step to an open trace, with `prefix` before the title of each group. Returns the lane of
 * each piece of its work, which the caller frees. */
struct lane *timeline_draw(struct chrome_trace *trace, const char *prefix,
                           const struct profile *profile, const struct detail *step);

int64_t timeline_earliest_time(const struct detail *step);

/* The counters of one device and level. */
void timeline_write_memory(struct chrome_trace *trace, const struct profile *profile,
                           const struct detail *step, const struct memory *memory);

#endif
