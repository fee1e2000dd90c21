/* Shows what NVML said of each GPU: clocks, power, throttling, other processes and Xid errors. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/health/gpu_health.h"

/* Prints a line for each GPU that has readings, and one more for each thing that is wrong. */
void health_print(FILE *out, const struct profile *profile);

/* Prints only the lines on what is wrong. */
void health_print_faults(FILE *out, const struct profile *profile);

/* Returns the figures of one GPU, or NULL for NULL. */
cJSON *health_json(const struct gpu_health *health, const struct xid *xids);

/* Adds `gpu_health`, by device. It is null if there are no readings. */
void health_add_json(cJSON *process, const struct profile *profile);
