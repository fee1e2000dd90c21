/* Records where Python waits for a GPU, as in float(loss) or block_until_ready().
 *
 * JAX makes no CUDA call for that. It takes an event from the plugin, and sleeps until one of the
 * plugin's threads calls it back. */
#pragma once

#include "agent/jax/pjrt.h"

void waits_hook(struct pjrt_api *api);
