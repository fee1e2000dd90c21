/* Shows the comparison of a job's ranks, which ranks_finish() must have completed: a row for each
 * rank as a table, CSV or JSON, and the sentences on hangs, lateness and losses around them. */
#pragma once

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/ranks/ranks.h"

void ranks_print(FILE *out, const struct ranks *ranks, bool shows_all);
void ranks_print_csv(FILE *out, const struct ranks *ranks);
cJSON *ranks_json(const struct ranks *ranks);

/* With over `most` ranks, it shows those that the others wait for longest. */
void ranks_print_table(FILE *out, const struct ranks *ranks, int64_t most);

/* Returns the figures of one rank's row. */
cJSON *rank_figures_json(const struct ranks *ranks, const struct rank *rank);

/* Says what hangs, which rank is late, and which began late. */
void ranks_print_verdict(FILE *out, const struct ranks *ranks);

/* Says if a rank is missing, has died or has lost records, or if the run was simulated. */
void ranks_print_caveats(FILE *out, const struct ranks *ranks);

/* Adds "simulated" and "lost" for all ranks together. */
void ranks_add_caveats_json(cJSON *object, const struct ranks *ranks);
