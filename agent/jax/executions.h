/* A span for each call of a jitted function. Steps are found from these, so they are recorded also
 * while ops are not. */
#pragma once

#include "agent/jax/pjrt.h"

void executions_hook(struct pjrt_api *api);
