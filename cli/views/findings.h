/* Findings, each with its evidence, place and remedy. */
#ifndef CLI_VIEWS_FINDINGS_H
#define CLI_VIEWS_FINDINGS_H

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/findings/findings.h"

void findings_print(FILE *out, const struct findings *findings);
void findings_print_csv(FILE *out, const struct findings *findings);

/* What follows the findings, such as that there are none. */
void findings_print_notes(FILE *out, const struct findings *findings);

void findings_add_json(cJSON *document, const struct findings *findings);

#endif
