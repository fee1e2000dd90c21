/* The summary of one process. docs/figures.md defines what it shows. */
#ifndef CLI_RENDER_SUMMARY_H
#define CLI_RENDER_SUMMARY_H

#include "cli/render/json.h"
#include "profile/profile.h"

#include <stdio.h>

/* The few lines that end a job's stderr. */
void summary_print_brief(FILE *out, const struct profile *profile);

void summary_print(FILE *out, const struct profile *profile);

cJSON *summary_json(const struct profile *profile);

/* The "steps" array, which `steps --json` shares. */
cJSON *summary_steps_json(const struct profile *profile);

#endif
