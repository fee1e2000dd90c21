/* Times XLA's compilations, and says when a function has been compiled again, and why. */
#pragma once

#include "agent/jax/executables.h"

/* Hooks the functions that compile, load and destroy executables. */
void compilations_hook(struct pjrt_api *api);

/* Call this at an executable's first run, in its Python context. `site` tells that place from
 * others, and `calls` counts the calls of the job's own functions so far. It allocates. */
void compilations_note_first_run(const struct executable *executable, int64_t site, int64_t calls);
