/* The step finder's output. Once a rule has chosen where a step ends, these number the step, set
 * occasional evaluations and saves apart from it, and queue the cuts. */
#ifndef PROFILE_REDUCE_STEPS_CUTS_H
#define PROFILE_REDUCE_STEPS_CUTS_H

#include "profile/reduce/steps/step_finder.h"

void cuts_add(struct step_finder *finder, struct cut cut);

/* The cuts may follow some steps later, when it is known what is occasional. */
void cuts_end_step(struct step_finder *finder, int64_t time, enum step_rule rule);
void cuts_end_marked_step(struct step_finder *finder, uint32_t thread, enum step_rule rule);

/* Makes steps of the held ranges. The last stays held, unless it has ended and `is_last_a_step`. */
void cuts_take_ranges(struct step_finder *finder, bool is_last_a_step);

/* Ends the wait of the cuts for `range`, or with NULL of all. Their steps end at `end`, or if that
 * is 0 at the cut. */
void cuts_settle_waiting(struct step_finder *finder, const int64_t *range, int64_t end);

/* The steps so far were no steps. Numbers start again at 0. */
void cuts_retract(struct step_finder *finder);

/* Makes the cuts that were waiting for later iterations. */
void cuts_force(struct step_finder *finder, bool is_final);

/* The earliest time at which a cut may be added for an end that is known, or for a non-step. */
int64_t cuts_undecided_from(const struct step_finder *finder);

#endif
