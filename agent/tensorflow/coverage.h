/* Notes which of TensorFlow's allocators we cannot see whole, so that no peak is given for them. */
#pragma once

#include "tape/records.h"

/* Adds to the bits of enum tape_unseen_memory. `warning`, unless NULL, must last; only the first is
 * shown. Both wait until memory is recorded. Safe under TensorFlow's locks. */
void coverage_give_up(unsigned unseen, const char *warning);

bool coverage_lacks(unsigned unseen);

/* Puts the bits on the tape again, in case their record was dropped or had to wait. */
void coverage_restate(void);
