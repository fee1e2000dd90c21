/* Modules that their caller makes for one call and does not keep, as in `nn.ReLU()(x)`. Once a line
 * has made a few, the next ones share an id with their path, and most of them need no survey. */
#pragma once

#include "agent/pytorch/modules.h"

/* For any hook: the id for an unknown module that `caller` is calling at `site`. Returns 0 if the
 * module should be noted and surveyed after all. */
int64_t strays_find(const struct module *caller, const py_object *object, uint64_t site);

/* The rest needs the GIL. */

/* A survey has found that `caller` does not hold `module`, which has no tensors or children. */
void strays_learn(const struct module *caller, const struct module *module);

/* For when paths have changed, or must be put on the tape again. */
void strays_forget_all(void);
