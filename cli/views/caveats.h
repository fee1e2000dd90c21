/* What every report must say about its figures: whose they are, and what is simulated or missing.
 */
#ifndef CLI_VIEWS_CAVEATS_H
#define CLI_VIEWS_CAVEATS_H

#include "cli/format/json.h"
#include "profile/model/profile.h"

#include <stdio.h>

#define PARTIAL_STEP_NOTE "That step is too large to keep whole, so this is its last part."
#define SIMULATED_NOTE "SIMULATED: this ran on simgpu, so its device times are not a GPU's."

/* The process, and whether it was simulated. */
void caveats_print_heading(FILE *out, const char *prefix, const struct profile *profile);

void caveats_print_losses(FILE *out, const struct profile *profile);

/* "simulated" and "lost". */
void caveats_add_json(cJSON *object, const struct profile *profile);

const char *step_rule_key(int64_t rule);
const char *step_rule_phrase(int64_t rule);

/* On stderr and only if there are any, for output that has no place for them. */
void caveats_print_aside(const struct profile *profile);

#endif
