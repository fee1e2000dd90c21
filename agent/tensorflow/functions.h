/* What a tf.function is called and what it is for. */
#ifndef AGENT_TENSORFLOW_FUNCTIONS_H
#define AGENT_TENSORFLOW_FUNCTIONS_H

#include "tape/records.h"

#include <stdbool.h>

/* Fills in the span's name and kind, or returns false if the TFE_Op is a plain op. The first call
 * for each function reads its definition, and allocates. `status` is a TF_Status to overwrite. */
bool functions_describe(const void *op, void *status, struct tape_span_begin *span);

#endif
