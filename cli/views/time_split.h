/* Shows where a step's time went on each GPU: its parts, their categories, and the places in the
 * job that they belong to. docs/reference/time.md defines them. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/time_split.h"
#include "profile/analysis/time_words.h"

/* Prints a table for each GPU. */
void time_split_print(FILE *out, const struct time_split *splits);

/* Adds "time_split". */
void time_split_add_json(cJSON *process, const struct time_split *splits);

/* The times may be those of one step, of a mean step, or sums. */
cJSON *time_parts_json(const int64_t times[PART_COUNT], const int64_t categories[CATEGORY_COUNT]);

/* These describe such arrays of times for CSV, with a column for each part or each category. */
extern const struct column time_part_columns[];
const struct column *time_category_columns(void);
