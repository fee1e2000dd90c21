/* Tells when a job saves a checkpoint. JAX has no call for that: Orbax, Flax and pickle all copy
 * the arrays to the host. So a save is a copy of several arrays with the shapes of the training
 * state, between two calls that train. */
#pragma once

#include "agent/jax/executables.h"

/* For a function that trains, at its first call. */
void saves_learn_state(const struct executable *executable);

void saves_note_training(void);

/* The job is about to copy this array to the host. Any thread may call it. */
void saves_note_download(const pjrt_buffer *array, struct array_type type);
