/* Step time, and how the run divides into set-up, steps, evaluations, saves and pauses. */
#ifndef CLI_VIEWS_RUN_TIMES_H
#define CLI_VIEWS_RUN_TIMES_H

#include "cli/format/columns.h"
#include "profile/model/step_times.h"

/* The lines on steps and their time. */
void run_times_print_steps(FILE *out, const struct profile *profile, const struct run_times *run);

/* The lines on the rest of the run. */
void run_times_print_phases(FILE *out, const struct profile *profile, const struct run_times *run);

/* "median_step_ns" and its companions, "run" and "pauses". */
void run_times_add_json(cJSON *process, const struct profile *profile, const struct run_times *run);

#endif
