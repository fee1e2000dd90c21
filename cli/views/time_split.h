/* Where a step's time went: its parts, their categories and their places. */
#ifndef CLI_VIEWS_TIME_SPLIT_H
#define CLI_VIEWS_TIME_SPLIT_H

#include "cli/format/columns.h"
#include "profile/analysis/time_split.h"
#include "profile/analysis/time_words.h"

/* A table for each GPU. */
void time_split_print(FILE *out, const struct time_split *splits);

/* "time_split". */
void time_split_add_json(cJSON *process, const struct time_split *splits);

/* Of one step, or of a mean one. */
cJSON *time_parts_json(const int64_t times[PART_COUNT], const int64_t categories[CATEGORY_COUNT]);

/* A column for each part, or for each category. The times are NULL if they are unknown. */
void time_parts_csv_heading(struct csv *csv);
void time_parts_csv(struct csv *csv, const int64_t *times);
void time_categories_csv_heading(struct csv *csv);
void time_categories_csv(struct csv *csv, const int64_t *categories);

#endif
