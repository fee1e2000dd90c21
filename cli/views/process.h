/* Shows the figures of a whole process: its step time, and how its run divides into set-up, steps,
 * evaluations, saves and pauses. The summary, `steps` and the report all take them from here. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/process_figures.h"

/* This describes struct process_figures. A column that is added to it appears as a line of the
 * summary, in its JSON, at the end of its CSV rows, and in the report's data. */
extern const struct column process_columns[];

/* The first prints the lines on the steps and their time, the second those on the rest. */
void process_print_steps(FILE *out, const struct process_figures *figures);
void process_print_phases(FILE *out, const struct process_figures *figures);

/* These are the three parts of the second, for a process that has phases. */
bool process_has_phases(const struct process_figures *figures);
void process_print_whole_run(FILE *out, const struct process_figures *figures);
void process_print_set_apart(FILE *out, const struct process_figures *figures);
void process_print_pauses(FILE *out, const struct process_figures *figures);

/* Adds the members of process_columns, "class_ns", "run" and "pauses". */
void process_add_json(cJSON *process, const struct process_figures *figures);

/* Returns the name of an enum step_rule in JSON. */
const char *step_rule_key(int64_t rule);
