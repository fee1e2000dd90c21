/* JAX, hooked where it takes the table of functions from its CUDA plugin. docs/reference/jax.md
 * says what is recorded. */
#pragma once

#define JAX_PLUGIN_ENTRY "GetPjrtApi"

/* For dlsym(): gives what JAX is to call in place of a plugin's entry. Plugins for other devices
 * are left alone. */
void *jax_wrap_entry(void *entry);
