/* What changed between two runs. */
#ifndef CLI_VIEWS_COMPARISON_H
#define CLI_VIEWS_COMPARISON_H

#include "cli/format/columns.h"
#include "profile/analysis/comparison.h"

/* The news, in a sentence or two. */
struct label comparison_verdict(const struct comparison *comparison, const struct profile *before,
                                const struct profile *after);

/* The sentences of that about evaluations and saves, each after a space. It may be empty. */
struct label comparison_non_step_news(const struct comparison *comparison);

void comparison_print(FILE *out, const struct comparison *comparison, bool shows_all);
void comparison_add_json(cJSON *object, const struct comparison *comparison);

/* A row for each figure, part, node and kernel. */
void comparison_csv_heading(struct csv *csv);
void comparison_csv(struct csv *csv, const struct process *after,
                    const struct comparison *comparison);

#endif
