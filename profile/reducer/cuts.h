/* The step finder's output: once a rule has chosen where a step ends, these number it, set
 * evaluations and saves apart from it, and queue the cuts. */
#ifndef PROFILE_REDUCER_CUTS_H
#define PROFILE_REDUCER_CUTS_H

#include "profile/reducer/step_finder.h"

void cuts_add(struct step_finder *finder, struct cut cut);

/* Of the first `count` that have been found, those that come straight after a step. */
void cuts_add_leading_interludes(struct step_finder *finder, int64_t count);

void cuts_end_step(struct step_finder *finder, int64_t time, enum step_rule rule);
void cuts_end_marked_step(struct step_finder *finder, uint32_t thread, enum step_rule rule);

/* Ends a step at each of the times, and frees them. */
void cuts_adopt(struct step_finder *finder, int64_t **ends, enum step_rule rule);

/* Those that wait for `range`, or with NULL for any. Their steps end at `end`, or if 0 at the cut.
 */
void cuts_settle_waiting(struct step_finder *finder, const int64_t *range, int64_t end);

#endif
