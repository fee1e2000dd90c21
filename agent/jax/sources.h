/* Names the Python stacks that a program's ops were traced from. */
#pragma once

#include "agent/jax/hlo.h"
#include "tape/records.h"

struct op_source {
    tape_name stack;      /* as in struct tape_context; 0 if unknown */
    bool is_in_optimizer; /* The user's line has called one of Optax's updates. */
};

struct op_source sources_describe(const struct hlo_module *module, struct hlo_frame innermost);
