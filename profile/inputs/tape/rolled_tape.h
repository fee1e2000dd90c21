/* Corrects a profile that was reduced from a rolled tape, one whose oldest segments were deleted to
 * save space. Such a profile lacks the blocks and ranges that began earlier, but the digest has the
 * true totals. */
#pragma once

#include "profile/model/profile.h"

/* Corrects the memory totals of `rest`, from the tape, by the rows of `whole`, from the digest, and
 * marks the steps that lack ranges. */
void rolled_tape_reconcile(struct profile *rest, const struct profile *whole);
