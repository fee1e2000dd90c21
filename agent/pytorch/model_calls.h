/* Sees where each call of the model begins, in a job whose steps are those calls.
 *
 * With ops on, a call is known by its first op, as in the reducer. With ops off it must be known by
 * the place of its first allocation or CUDA call. That place is learnt while ops are on, and they
 * may go off only once it has marked many calls in a row and nothing else. */
#pragma once

#include "agent/pytorch/context.h"

/* For an op that lies in no other. A compiled region is seen also while ops are off. */
void model_calls_note_op(const char *name, struct context where, bool is_compiled_region);

/* Before the record of an allocation or a CUDA call. Returns whether that is worth a glance while
 * ops are off, because the thread has entered or left a model. */
bool model_calls_note_work(void);

void model_calls_after_fork(void);
