/* Shows lists of memory holders, blocks and nodes as tables, CSV and JSON, each from one list of
 * columns. A table has at most `limit` rows. docs/reference/memory.md defines the figures. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/folded_memory.h"

/* This describes struct holder, without its name. A column that is added to it appears in the
 * tables, in JSON, at the end of each CSV row, and in the report's data. */
extern const struct column holder_columns[];

/* Returns "node (file:line)" for one of the profile's sites. */
struct label memory_site_label(const struct profile *profile, int64_t index);
struct label memory_growth_label(const struct profile *profile, const struct folded_growth *row);

/* Prints a line on the largest kinds and one on the largest holder, where a table has no room. */
void memory_print_holder_lines(FILE *out, const struct profile *profile,
                               const struct snapshot *snapshot);

/* These add up the holders beyond the limit in one row. The second prints a title too. */
void memory_print_holder_table(FILE *out, const struct profile *profile,
                               const struct snapshot *snapshot, enum holder_grouping grouping,
                               int64_t limit);
void memory_print_holders(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                          enum holder_grouping grouping, int64_t limit);

void memory_print_blocks(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                         int64_t limit);
void memory_print_nodes(FILE *out, const struct profile *profile, const struct detail *step,
                        int64_t device, int64_t limit);

/* Adds a list for each grouping, and "unattributed_bytes". The snapshot may be NULL. */
void memory_add_holders_json(cJSON *object, const struct profile *profile,
                             const struct snapshot *snapshot);

/* These describe struct block_figures and struct node_bytes, for every output that has them. */
extern const struct column block_columns[], node_bytes_columns[];

/* The first adds "largest_blocks", and the second "shape" and "dtype". */
void memory_add_blocks_json(cJSON *object, const struct profile *profile,
                            const struct snapshot *snapshot, int64_t limit);
void memory_add_shape_json(cJSON *object, const struct shape *shape);

/* The block's times are placed among the steps of `steps`, since `profile` may be unfinished. */
cJSON *memory_block_json(const struct profile *profile, const struct profile *steps,
                         const struct held_block *block);

/* CSV has one heading, and then the rows of all processes and devices. */
void memory_csv_holders_heading(struct csv *csv, enum holder_grouping grouping);
void memory_csv_holders(struct csv *csv, const struct profile *profile,
                        const struct snapshot *snapshot, enum holder_grouping grouping);
void memory_csv_nodes_heading(struct csv *csv);
void memory_csv_nodes(struct csv *csv, const struct profile *profile, const struct detail *step,
                      int64_t device);
