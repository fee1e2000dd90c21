/* Findings, each with its evidence, place and remedy. */
#ifndef CLI_RENDER_FINDINGS_H
#define CLI_RENDER_FINDINGS_H

#include "cli/render/json.h"
#include "cli/render/text.h"
#include "profile/analysis/findings.h"

void findings_print(FILE *out, const struct findings *findings);
void findings_print_csv(FILE *out, const struct findings *findings);

/* What follows the findings, such as that there are none. */
void findings_print_notes(FILE *out, const struct findings *findings);

void findings_add_json(cJSON *document, const struct findings *findings);

#endif
