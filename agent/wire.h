/* Picks fields out of a protocol buffer. The agent cannot link a protobuf library. */
#pragma once

#include "agent/string_view.h"

#include <stdint.h>

/* A field has either `bytes`, whose text is then not NULL, or an integer `value`. */
struct wire_field {
    uint64_t number, value;
    struct string_view bytes;
};

/* Takes the next field off `message`. Returns false at its end, or where it is damaged. */
bool wire_take(struct string_view *message, struct wire_field *field);

/* Finds the field's next string or message, and moves `message` on past it. */
bool wire_next(struct string_view *message, int field, struct string_view *value);

/* Empty if there is none. */
struct string_view wire_first(struct string_view message, int field);

/* 0 if there is none. */
int64_t wire_integer(struct string_view message, int field);

/* Takes the next integer off the bytes of a repeated field, which must be packed. */
bool wire_take_packed(struct string_view *packed, int64_t *value);
