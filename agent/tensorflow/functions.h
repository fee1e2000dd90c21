/* What a tf.function is called and what it is for. */
#pragma once

#include "agent/tensorflow/api.h"
#include "tape/records.h"

#include <stdbool.h>

/* Whether what TFE_Execute knows by this name is a function, and no plain op. */
bool functions_is_one(const char *full_name);

/* Gives a span's name and kind. The first call for each function reads its definition from the
 * TFE_Context, and allocates. */
struct tape_span_begin functions_describe(const struct tensorflow_api *tf, void *context,
                                          const char *full_name);
