/* Names the Python stacks that a program's ops were traced from. */
#pragma once

#include "agent/jax/hlo.h"
#include "tape/records.h"

/* As in struct tape_context; 0 if it is unknown. */
tape_name sources_name(const struct hlo_module *module, struct hlo_frame innermost);
