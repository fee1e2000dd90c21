/* One step as a timeline: host threads, then each GPU's streams, then memory. */
#ifndef CLI_EXPORT_TIMELINE_H
#define CLI_EXPORT_TIMELINE_H

#include "cli/export/chrome_trace.h"
#include "profile/model/profile.h"

int timeline_write(const char *path, const struct profile *profile, const struct detail *step,
                   struct timeline_counts *counts, struct error *error);

/* Adds a step to an open trace, with `prefix` before the title of each group. Returns the lane of
 * each piece of its work, which the caller frees. */
struct lane *timeline_draw(struct chrome_trace *trace, const char *prefix,
                           const struct profile *profile, const struct detail *step);

int64_t timeline_earliest_time(const struct detail *step);

/* One step while it is drawn. Lanes go index for index with its arrays. */
struct timeline {
    struct chrome_trace *trace;
    const struct profile *profile;
    const struct detail *step;
    const char *prefix;
    struct lane *span_lanes, *call_lanes;
    struct lane *work_lanes, *peer_lanes; /* on its stream, and on the other GPU of a copy */
    char **kernel_names;                  /* demangled, by string id */
};

void timeline_draw_critical_path(const struct timeline *timeline, int pid);

/* After all slices. */
void timeline_draw_flows(const struct timeline *timeline);

/* The counters of one device and level. */
void timeline_write_memory(const struct timeline *timeline, const struct memory *memory);

#endif
