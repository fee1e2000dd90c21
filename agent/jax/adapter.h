/* JAX, hooked where it takes the table of functions from its CUDA plugin. docs/jax.md says what is
 * recorded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JAX_PLUGIN_ENTRY "GetPjrtApi"

/* For dlsym(): gives what JAX is to call in place of a plugin's entry. Plugins for other devices
 * are left alone. */
void *jax_wrap_entry(void *entry);

/* Whether JAX has started on a GPU, and is recorded. */
bool jax_is_recording(void);

/* Tells the tape that this is a JAX job. The last framework to say so names the process. */
void jax_put_source(void);

struct address_range {
    uintptr_t start, end;
};

bool jax_is_in_plugin(const void *address);

/* Where the plugin has the variables that start as zeros. */
struct address_range jax_plugin_data(void);

void jax_after_fork(void);
