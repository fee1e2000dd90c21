/* Where JAX's CUDA plugin lies in memory, and whether it is being recorded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Comes before the rest. `entry` is any function of the plugin's. */
void jax_locate_plugin(void *entry);

/* Call this when a client has been made. Returns true for the first. */
bool jax_start_recording(void);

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
