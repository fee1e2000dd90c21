/* Decides where steps end. It reads records ahead of the rest of the reducer, because the end of a
 * step is often known only from the next one.
 *
 * At first every rule of step_rules.h watches and nothing is cut. The strongest rule that applies
 * is then used, and only those that it gives way to go on watching. cuts.h turns its ends into
 * cuts, which the reducer takes from `finder->cuts`. The reducer holds back the records from
 * `decided_until` on, the look-ahead, and forces a decision when they are too many. */
#pragma once

#include "profile/reduce/steps/finder_state.h"

/* Records come in time order. */
void step_finder_watch(struct step_finder *finder, const struct tape_record *record);

/* Decides now, on what has been seen: the records held back take too much room, or are the last. */
void step_finder_force(struct step_finder *finder, bool is_final);

/* A checkpoint lets the finder go on from just after `cut`, which ends a step. */
void step_finder_save(const struct step_finder *finder, const struct cut *cut,
                      struct state_row **rows);
void step_finder_restore(struct step_finder *finder, const struct state_row *row);

void step_finder_free(struct step_finder *finder);
