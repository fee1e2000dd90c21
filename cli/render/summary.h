/* The summary of one process. docs/figures.md defines what it shows. */
#ifndef CLI_RENDER_SUMMARY_H
#define CLI_RENDER_SUMMARY_H

#include "cli/render/json.h"
#include "profile/inputs/input.h"
#include "profile/profile.h"

#include <stdio.h>

/* The few lines that end a job's stderr. */
void summary_print_brief(FILE *out, const struct profile *profile);

void summary_print(FILE *out, const struct profile *profile);

/* Both of one step, or with NULL the means. */
void summary_print_top_nodes(FILE *out, const struct profile *profile, const struct detail *step);
void summary_add_top_nodes(cJSON *process, const struct profile *profile,
                           const struct detail *step);

cJSON *summary_json(const struct profile *profile);

/* On stdout: a row for each process and device. */
void summary_print_csv(const struct input *input);

#endif
