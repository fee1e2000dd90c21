/* The summary of one process, and of a job with many. docs/figures.md defines what it shows. */
#ifndef CLI_VIEWS_SUMMARY_H
#define CLI_VIEWS_SUMMARY_H

#include "cli/format/json.h"
#include "cli/input/input.h"
#include "profile/analysis/findings/findings.h"

#include <stdio.h>

/* The few lines that end a job's stderr. `job` has the findings of all its ranks. */
void summary_print_brief(FILE *out, const struct profile *profile, const struct findings *job);

void summary_print(FILE *out, const struct profile *profile);

/* One screen: the job's verdict, the ranks, and the process that the verdict is about. */
void summary_print_job(FILE *out, const struct profile *subject, const struct findings *job);

/* Both of one step, or with NULL the means. */
void summary_print_top_nodes(FILE *out, const struct profile *profile, const struct detail *step);
void summary_add_top_nodes(cJSON *process, const struct profile *profile,
                           const struct detail *step);

/* The verdict, step time, how the run divides, and the time split. The report has these too. */
void summary_add_time_json(cJSON *process, const struct profile *profile);

cJSON *summary_json(const struct profile *profile);

/* On stdout: a row for each process and device. */
void summary_print_csv(const struct input *input);

#endif
