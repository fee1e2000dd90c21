/* This module shows what changed between one process in two runs, for `steptape diff`. It takes a
 * finished comparison, and gives a verdict, a table, JSON and CSV. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/comparison.h"

/* One of the two processes that are compared, with all the processes of its run. */
struct compared_process {
    const struct profile *profile;
    struct profile **run;
};

/* Says in a few sentences whether the second run is fixed, dies, is faster or slower, or needs more
 * or less memory. What has risen by more than the share `limit` comes first. */
struct label comparison_verdict(const struct comparison *comparison, struct compared_process before,
                                struct compared_process after, double limit);

/* Returns the verdict's sentences on evaluations and saves, each after a space, or "". */
struct label comparison_non_step_sentences(const struct comparison *comparison);

void comparison_print(FILE *out, const struct comparison *comparison, bool shows_all);
void comparison_add_json(cJSON *object, const struct comparison *comparison);

/* The CSV has a row for each figure, part, node and kernel. */
void comparison_csv_heading(struct csv *csv);
void comparison_csv(struct csv *csv, const struct process *after,
                    const struct comparison *comparison);
