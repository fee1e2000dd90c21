/* Gives modules their paths, and puts those on the tape. Needs the GIL and a quiet interpreter. */
#pragma once

#include "agent/pytorch/stack.h"

/* Names the modules that a thread is calling, with all that belong to the same models. `stack` was
 * read from `top`. Calls `on_named` for each module that gets a path. */
struct module;
void paths_name_called(const py_frame *top, const struct stack *stack,
                       void (*on_named)(const struct module *module));

/* Puts every live module's path again, for a new tape. */
void paths_put_all(void);
