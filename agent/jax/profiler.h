/* Gives XLA's annotations back to jax.profiler while that runs.
 *
 * XLA sends them either to NVTX or to its own profiler, and chooses by the handle that NVTX once
 * gave it for its domain. So for the length of a profile, we take our handle out of the variable
 * in which XLA keeps it. That then has the value which it would have without steptape. */
#pragma once

#include "agent/jax/pjrt.h"

/* Returns the plugin's list of extensions, with our wrapper of its profiler in front. */
const struct pjrt_extension *profiler_wrap(const struct pjrt_extension *extensions);

bool profiler_is_running(void);
