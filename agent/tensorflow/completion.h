/* Sees an asynchronous op complete, by wrapping the callback that it is given. */
#pragma once

#include "agent/tensorflow/cxx.h"

#include <stdint.h>

/* Makes `done` end the span before it does its own work. Returns false, and changes nothing, if
 * too many ops are waiting already. */
bool completion_watch(struct cxx_function *done, int64_t span);
