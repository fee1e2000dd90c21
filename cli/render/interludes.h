/* Evaluation and checkpoint saves, which reports show apart from steps. */
#ifndef CLI_RENDER_INTERLUDES_H
#define CLI_RENDER_INTERLUDES_H

#include "profile/profile.h"

#include <stdio.h>

const char *interlude_name(const struct step *interlude);

/* One line of totals, or nothing if there are none. */
void interludes_print(FILE *out, const struct profile *profile);

/* All steps, each followed by its interludes. The caller frees the array. */
const struct step **interludes_among_steps(const struct profile *profile);

#endif
