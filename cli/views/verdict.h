/* This module prints the verdict on a job's finished findings, with the notes that belong under it,
 * and adds the verdict to JSON. Its words come from profile/analysis/findings/. */
#ifndef CLI_VIEWS_VERDICT_H
#define CLI_VIEWS_VERDICT_H

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/findings/findings.h"

/* Prints the verdict as one line, and then the notes. */
void verdict_print(FILE *out, const struct findings *findings);

/* Prints only the notes: late ranks, time between steps, and idle GPUs. */
void verdict_print_notes(FILE *out, const struct findings *findings);

/* Adds "verdict" and "bound". */
void verdict_add_json(cJSON *object, const struct findings *findings);

#endif
