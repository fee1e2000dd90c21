/* These draw what ties the slices of a step together: the critical path, and flows from launches,
 * forward ops and events. */
#ifndef CLI_EXPORT_TIMELINE_LINKS_H
#define CLI_EXPORT_TIMELINE_LINKS_H

#include "cli/export/chrome_trace.h"
#include "profile/model/profile.h"

/* This is one step while it is drawn. Lanes go index for index with its arrays. */
struct timeline {
    struct chrome_trace *trace;
    const struct profile *profile;
    const struct detail *step;
    const char *prefix; /* of each group's title */
    struct lane *span_lanes, *call_lanes;
    struct lane *work_lanes, *peer_lanes; /* on its stream, and on the other GPU of a copy */
    char **kernel_names;                  /* demangled, by string id */
};

void timeline_draw_critical_path(const struct timeline *timeline, int pid);

/* All slices must have been drawn. */
void timeline_draw_flows(const struct timeline *timeline);

#endif
