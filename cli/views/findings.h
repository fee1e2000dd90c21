/* This module lays out a job's finished findings as the text, CSV and JSON of `steptape advise`.
 * Their words come from findings_describe(), so it knows no kind of finding. */
#ifndef CLI_VIEWS_FINDINGS_H
#define CLI_VIEWS_FINDINGS_H

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/findings/findings.h"

/* Prints the verdict, the findings and the notes. */
void findings_print(FILE *out, const struct findings *findings);

/* Prints a row for each finding. The notes go to stderr. */
void findings_print_csv(FILE *out, const struct findings *findings);

/* Prints what follows the findings, such as that there are none. */
void findings_print_notes(FILE *out, const struct findings *findings);

void findings_add_json(cJSON *document, const struct findings *findings);

#endif
