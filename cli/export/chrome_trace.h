/* This writes a canvas as Chrome trace JSON that Perfetto reads without complaint. Events are
 * written as they come, so a trace may be of any size. */
#pragma once

#include "cli/export/canvas.h"
#include "cli/format/output.h"

struct chrome_trace {
    struct canvas canvas;
    struct output output;
    bool has_events;
};

/* `metadata` is consumed. */
int chrome_trace_open(struct chrome_trace *trace, const char *path, int64_t origin, cJSON *metadata,
                      struct error *error);
int chrome_trace_close(struct chrome_trace *trace, struct timeline_counts *counts,
                       struct error *error);
