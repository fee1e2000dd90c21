/* Shows a job's finished findings as the text, CSV and JSON of `steptape advise`, and the verdict
 * on them wherever that appears. The words come from profile/analysis/findings/, so this module
 * knows no kind of finding. */
#pragma once

#include "cli/format/json.h"
#include "profile/analysis/findings/findings.h"

/* The first prints the verdict as one line, and then its notes. The second prints only those notes:
 * late ranks, time between steps, and idle GPUs. */
void verdict_print(FILE *out, const struct findings *findings);
void verdict_print_notes(FILE *out, const struct findings *findings);

/* Adds "verdict" and "bound". */
void verdict_add_json(cJSON *object, const struct findings *findings);

/* Prints the verdict, the findings and the notes. */
void findings_print(FILE *out, const struct findings *findings);

/* Prints a row for each finding. The notes go to stderr. */
void findings_print_csv(FILE *out, const struct findings *findings);

/* Prints what follows the findings, such as that there are none. */
void findings_print_notes(FILE *out, const struct findings *findings);

void findings_add_json(cJSON *document, const struct findings *findings);

/* Returns what a finding's remedy says apart from its ranked list, if it has one. It may be empty.
 */
struct label finding_remedy_before_list(const struct description *text);
