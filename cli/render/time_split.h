/* Where a step's time went: the verdict, the parts and their places. */
#ifndef CLI_RENDER_TIME_SPLIT_H
#define CLI_RENDER_TIME_SPLIT_H

#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/render/text.h"
#include "profile/analysis/time_split.h"

const char *part_key(int64_t part);
const char *part_phrase(int64_t part);

/* Such as "before Net/aten::linear (train.py:9)". Any of the texts may be empty. */
struct label part_place(int64_t part, const char *node, const char *source, const char *call);

/* One sentence. */
struct label time_verdict(const struct profile *profile);

/* Such as "16.4% in aten::randn (train.py:59)"; may be empty. */
struct label time_largest_place(const struct profile *profile, const struct time_split *split,
                                int part);

void time_split_print(FILE *out, const struct profile *profile);

/* "verdict", "bound" and "time_split". */
void time_split_add_json(cJSON *process, const struct profile *profile);

cJSON *time_parts_json(const int64_t times[PART_COUNT]);

/* A column for each part, in nanoseconds of `steps` that are added up in `times`; NULL if unknown.
 */
void time_parts_csv_heading(struct csv *csv);
void time_parts_csv(struct csv *csv, const int64_t *times, int64_t steps);

#endif
