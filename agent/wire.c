#include "agent/wire.h"

enum wire_type {
    VARINT = 0,
    FIXED_64 = 1,
    DELIMITED = 2,
    FIXED_32 = 5
};

static bool take_varint(struct string_view *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; rest->length && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*rest->text++;
        rest->length--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool wire_take(struct string_view *message, struct wire_field *field)
{
    uint64_t tag;
    if (!take_varint(message, &tag))
        return false;
    *field = (struct wire_field){.number = tag >> 3};
    unsigned type = tag & 7;
    uint64_t size = type == FIXED_64 ? 8 : type == FIXED_32 ? 4 : 0;
    bool is_sound = type == VARINT      ? take_varint(message, &field->value)
                    : type == DELIMITED ? take_varint(message, &size)
                                        : size != 0;
    if (!is_sound || size > message->length)
        return false;
    if (type == DELIMITED)
        field->bytes = (struct string_view){size, message->text};
    *message = (struct string_view){message->length - size, message->text + size};
    return true;
}

bool wire_next(struct string_view *message, int field, struct string_view *value)
{
    for (struct wire_field next; wire_take(message, &next);) {
        *value = next.bytes;
        if (next.bytes.text && next.number == (uint64_t)field)
            return true;
    }
    return false;
}

struct string_view wire_first(struct string_view message, int field)
{
    struct string_view value;
    return wire_next(&message, field, &value) ? value : (struct string_view){0, ""};
}

int64_t wire_integer(struct string_view message, int field)
{
    for (struct wire_field next; wire_take(&message, &next);) {
        if (next.number == (uint64_t)field)
            return (int64_t)next.value;
    }
    return 0;
}

bool wire_take_packed(struct string_view *packed, int64_t *value)
{
    return take_varint(packed, (uint64_t *)value);
}
