/* Picks strings and messages out of a protocol buffer. The agent cannot link a protobuf library. */
#pragma once

#include "agent/tensorflow/cxx.h"

/* Finds the field's next value, and moves `message` on past it. */
bool wire_next(struct string_view *message, int field, struct string_view *value);

/* Empty if there is none. */
struct string_view wire_first(struct string_view message, int field);
