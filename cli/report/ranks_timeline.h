/* Makes the page's timeline of several ranks on one clock.
 *
 * A run may have more kept steps than memory holds at once, so the step is chosen from the first
 * rank alone, as one that the others will have kept too. The caller then keeps only that step. */
#pragma once

#include "cli/format/json.h"
#include "profile/analysis/findings/findings.h"

/* This stands for each rank's last kept step, whatever its number. */
#define LAST_KEPT_STEP NONE

/* Returns a step's number, or LAST_KEPT_STEP for a job that died or hangs. */
int64_t ranks_timeline_choose_step(const struct findings *findings, const struct profile *first);

/* Returns NULL if the rank has not kept it. */
const struct detail *ranks_timeline_step(const struct profile *profile, int64_t number);

/* Returns NULL if fewer than two of the profiles are ranks with that step, or if it does not fit.
 */
cJSON *ranks_timeline_of(const struct profile **profiles, int64_t number, int64_t room);
