/* Shows what would make a job fit that ran out of memory, for `memory`, `advise` and the report. */
#pragma once

#include "cli/format/columns.h"
#include "profile/analysis/fitting/remedies.h"

/* Returns what to do, and the peak that the job then has. */
struct label remedy_text(const struct remedy *remedy);

/* Prints the ranked list under a line on what the job needs, or nothing if the list is empty. */
void remedies_print(FILE *out, const char *label, const struct remedies *remedies);

/* Adds "phase", "remedies", and what the job needs and has room for. */
void remedies_add_json(cJSON *object, const struct remedies *remedies);
