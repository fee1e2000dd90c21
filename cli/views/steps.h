/* Prints a row for each step, evaluation and save on stdout, as a table, CSV or JSON.
 *
 * A long run's rows are read from its row files and printed one at a time, so no list is ever held
 * whole. If those files change meanwhile, the program ends with a message. */
#pragma once

#include "cli/format/columns.h"
#include "cli/input/input.h"

/* This describes struct step_amounts. A column that is added to it appears in the table, in JSON,
 * at the end of each CSV row, and as a series in the report's data. */
extern const struct column step_amount_columns[];

/* With `is_split`, the table has each category's share of each step in place of the figures. */
void steps_print_text(const struct input *input, bool is_split);
void steps_print_json(const struct input *input);
void steps_print_csv(const struct input *input);

/* Adds "steps", "set_apart" (evaluations and saves) and "merged" (old rows that stand for several).
 * The details are each step's split and peaks. The profile must live until the JSON is printed. */
void steps_add_json(cJSON *process, const struct profile *profile, bool with_details);
