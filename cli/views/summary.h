/* Puts together the summary of a process or of a whole job from the other views, as text, JSON or
 * CSV. docs/reference/figures.md defines what it shows. A `job` holds the finished findings of all
 * ranks. */
#pragma once

#include "cli/input/input.h"
#include "cli/views/process.h"
#include "profile/analysis/findings/findings.h"

/* Whether the job is GPU-bound, and has the shapes that say how well it uses the GPU. */
bool summary_points_to_efficiency(const struct findings *job);

/* Prints a line for each GPU on how long it is busy. */
void summary_print_busy(FILE *out, const struct profile *profile);

/* Prints one process in full. */
void summary_print(FILE *out, const struct profile *profile);

/* Prints one screen: the job's verdict, the ranks, and the process that the verdict is about. */
void summary_print_job(FILE *out, const struct profile *subject, const struct findings *job);

/* Returns one entry of "processes". The profile must live until the document is printed. */
cJSON *summary_json(const struct profile *profile);

/* Adds the part of that entry which the report shares: the verdict, the figures and the split. */
void summary_add_figures_json(cJSON *process, const struct process_figures *figures);

/* Prints a row for each process and device on stdout. */
void summary_print_csv(const struct input *input);
