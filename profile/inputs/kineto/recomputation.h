/* Finds the forward ops that activation checkpointing runs again inside a backward function. A
 * trace without stacks shows them only by their sequence numbers. */
#pragma once

#include "profile/inputs/import/import_events.h"

/* Sets `is_recomputed`. It sorts the ops, as the reducer needs them anyway. */
void recomputation_mark(struct import_events *events, const struct profile *profile);
