/* Which steps can still be shown in full. */
#ifndef CLI_VIEWS_KEPT_H
#define CLI_VIEWS_KEPT_H

#include "cli/format/json.h"
#include "profile/model/profile.h"

/* Those in the digest and those on the tape, as in "0-99, 512, 9000-9999". The caller frees it. */
char *kept_steps_text(const struct profile *profile);

cJSON *kept_reasons_json(const struct detail *detail);

/* "kept_steps": those in the digest, each with its reasons. */
void kept_steps_add_json(cJSON *object, const struct profile *profile);

#endif
