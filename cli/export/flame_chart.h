/* This writes a view's totals as a flame chart, in Chrome trace JSON. Its axis is a sum of times,
 * and not a clock. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "tfprof/views/view.h"

int flame_chart_write(const char *path, const struct view *view, struct timeline_counts *counts,
                      struct error *error);
