/* Says which steps can still be shown in full. The digest keeps the detail of a few, such as the
 * slowest, and the tape has every step that has not yet been dropped to save space. */
#pragma once

#include "cli/format/json.h"
#include "profile/model/profile.h"

/* Lists the steps that either has, as in "0-99, 512, 9000-9999". The caller frees the text. */
char *kept_steps_text(const struct profile *profile);

/* Returns an array of the reasons for which the step was kept. */
cJSON *kept_reasons_json(const struct detail *detail);

/* Adds "kept_steps", which has the steps in the digest with their reasons. */
void kept_steps_add_json(cJSON *object, const struct profile *profile);
