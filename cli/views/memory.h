/* Shows one device's memory as text and JSON: its peak, its levels, its growth, and a request that
 * failed. The lists of holders, blocks and nodes come from memory_tables.h. `memory`, the summary
 * and the report all use these, and docs/reference/memory.md defines the figures. */
#pragma once

#include "cli/views/memory_tables.h"

/* Prints a line each on the peak, the peak after warm-up, growth, and failures that were caught. */
void memory_print_headlines(FILE *out, const struct profile *profile, const struct memory *memory);

/* Prints how much was in tensors, cached by the allocator, and outside the framework. */
void memory_print_levels(FILE *out, const struct profile *profile, const struct snapshot *snapshot);
void memory_print_growth(FILE *out, const struct profile *profile, const struct memory *memory);

/* Returns a phrase such as "2.10 s into the run, in step 7". */
struct label memory_moment(const struct profile *profile, int64_t time);

/* The first says why a request failed. The second prints all about a request that the job died of,
 * and nothing if there was none. */
void memory_print_cause(FILE *out, const struct profile *profile, const struct snapshot *failure);
void memory_print_fatal_failures(FILE *out, const struct profile *profile);

/* These print its two halves apart: what would make the job fit, and who asked for and held what.
 */
void memory_print_remedies(FILE *out, const struct profile *profile);
void memory_print_fatal_requests(FILE *out, const struct profile *profile);

/* Returns one entry of "devices". It has the holders and the `block_limit` largest blocks at
 * `snapshot`, which may be NULL, and each node's bytes in `step`, or with NULL their means. */
cJSON *memory_device_json(const struct profile *profile, const struct memory *memory,
                          const struct snapshot *snapshot, const struct detail *step,
                          int64_t block_limit);

/* Adds "memory", "driver_memory" and "host_memory" to a process of the summary. A program's own
 * pool is in none of them. */
void memory_add_summary_json(cJSON *process, const struct profile *profile);

/* Returns the name of an enum memory_level in JSON. */
const char *memory_level_key(int64_t level);
