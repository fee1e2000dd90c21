/* TensorFlow, hooked by defining symbols that its libraries export and call. */
#pragma once

#include <stdbool.h>

/* Whether ops and calls are to be recorded just now. The first yes starts the recorder, so this is
 * not for hooks that run under TensorFlow's locks. */
bool tensorflow_is_recording(void);

/* The same for blocks, and safe anywhere. */
bool tensorflow_records_memory(void);

/* Beside PyTorch or JAX, or in the child of a fork, nothing is recorded until TensorFlow trains.
 * Returns true for the first call, if TensorFlow is recorded from then on. */
bool tensorflow_note_training(void);

/* Whether a call has failed for lack of memory, and none has succeeded since. */
bool tensorflow_has_run_out_of_memory(void);

void tensorflow_after_fork(void);
