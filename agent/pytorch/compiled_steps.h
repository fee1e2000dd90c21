/* Counts the steps of a compiled optimizer, which has no range of its own.
 *
 * As in the reducer, such a step is a compiled region that follows a backward pass, belongs to no
 * module and prepares no other backward pass. While ops are off, nothing shows whether a region
 * lies inside a backward function. So only the places that were seen with ops on count then. */
#pragma once

#include "agent/pytorch/context.h"
#include "agent/pytorch/landmarks.h"

/* Before the op's record. Returns whether it is a region that may be such a step. */
bool compiled_steps_begin_op(const void *op, enum landmark landmark, struct context where);
void compiled_steps_end_op(const void *op);

/* For a backward pass whose functions are not recorded. */
void compiled_steps_note_backward(void);

/* An optimizer that is not compiled has used the gradients. */
void compiled_steps_note_update(void);
