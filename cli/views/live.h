/* Writes live figures in their two forms, from one table of metrics: Prometheus's text format, and
 * the flat object that steptape.latest() gives a job. Both leave out a figure that is unknown. */
#pragma once

#include "profile/analysis/live_figures.h"

#include <stdio.h>

struct live_process {
    const struct live_figures *figures;
    uint32_t id; /* It tells apart processes whose other labels are equal, as in two containers. */
};

/* `processes` is an array. */
void live_print_prometheus(FILE *out, const char *run_folder, const struct live_process *processes);

/* Returns JSON on one line, which the caller frees. */
char *live_latest_json(const struct live_figures *figures);
