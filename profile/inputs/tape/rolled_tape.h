/* What is reduced from a tape without its start lacks the blocks and ranges from before then. */
#ifndef PROFILE_INPUTS_TAPE_ROLLED_TAPE_H
#define PROFILE_INPUTS_TAPE_ROLLED_TAPE_H

#include "profile/model/profile.h"

/* Makes up the memory totals of `rest` from the rows of `whole`, and notes missing ranges. */
void rolled_tape_reconcile(struct profile *rest, const struct profile *whole);

#endif
