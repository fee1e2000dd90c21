/* What changed between two runs. */
#ifndef CLI_RENDER_COMPARISON_H
#define CLI_RENDER_COMPARISON_H

#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "profile/analysis/comparison.h"

void comparison_print(FILE *out, const struct comparison *comparison, bool shows_all);
void comparison_add_json(cJSON *object, const struct comparison *comparison);

/* A row for each figure, part, node and kernel. */
void comparison_csv_heading(struct csv *csv);
void comparison_csv(struct csv *csv, int64_t rank, const struct comparison *comparison);

#endif
