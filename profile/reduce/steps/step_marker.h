/* Checks a step marker, the user's own rule for steps: a POSIX extended regular expression for the
 * names of spans. The span classifier does the matching. */
#pragma once

#include "profile/base/error.h"

/* Returns 0, or -EINVAL and what is wrong with the pattern. */
int step_marker_check(const char *pattern, struct error *error);
