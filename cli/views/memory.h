/* Memory, for `memory` and the summaries. docs/memory.md defines what is shown. */
#ifndef CLI_VIEWS_MEMORY_H
#define CLI_VIEWS_MEMORY_H

#include "cli/format/csv.h"
#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/memory.h"

#include <stdio.h>

/* The peak, the steady-state peak, growth and caught failures, a line each. */
void memory_print_headlines(FILE *out, const struct profile *profile, const struct memory *memory);

/* `limit` is the number of rows before the rest are added up. */
void memory_print_holders(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                          enum holder_grouping grouping, int64_t limit);
void memory_print_blocks(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                         int64_t limit);
void memory_print_nodes(FILE *out, const struct profile *profile, const struct detail *step,
                        int64_t device, int64_t limit);
void memory_print_levels(FILE *out, const struct profile *profile, const struct snapshot *snapshot);
void memory_print_growth(FILE *out, const struct profile *profile, const struct memory *memory);

/* "node (file:line)". */
struct label memory_site_label(const struct profile *profile, int64_t index);

/* Such as "2.10 s into the run, in step 7". */
struct label memory_moment(const struct profile *profile, int64_t time);

void memory_print_cause(FILE *out, const struct profile *profile, const struct snapshot *failure);

/* Prints nothing unless the job died of a failed request. */
void memory_print_fatal_failures(FILE *out, const struct profile *profile);

/* One entry of "devices", with holders as of `snapshot`, which may be NULL. */
cJSON *memory_device_json(const struct profile *profile, const struct memory *memory,
                          const struct snapshot *snapshot, const struct detail *step,
                          int64_t block_limit);

/* `steps` gives the steps that the block's times lie in. */
cJSON *memory_block_json(const struct profile *profile, const struct profile *steps,
                         const struct held_block *block);

const char *memory_level_key(int64_t level);

/* One table for all processes and devices: of holders by that grouping, or of nodes. */
void memory_csv_holders_heading(struct csv *csv, enum holder_grouping grouping);
void memory_csv_holders(struct csv *csv, const struct profile *profile,
                        const struct snapshot *snapshot, enum holder_grouping grouping);
void memory_csv_nodes_heading(struct csv *csv);
void memory_csv_nodes(struct csv *csv, const struct profile *profile, const struct detail *step,
                      int64_t device);

#endif
