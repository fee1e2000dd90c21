/* This parses protobuf's wire format, going by each message's descriptor. */
#include "proto/formats.h"

enum {
    /* A field that had another wire type in old files is in our schemas at this plus its number. */
    EARLIER_MEANING = 1000,
    MAX_VARINT_SHIFT = 63,
    MAX_PARTS = 2 * MESSAGE_MAX_ITEMS,
};

static bool fail(struct proto_reading *reading, const ProtobufCMessage *message, const char *fault)
{
    snprintf(reading->fault, sizeof(reading->fault), "%s in %s", fault,
             message->descriptor->short_name);
    return false;
}

/* A message may claim to end beyond the file. It is read as far as it goes, to tell its type. */
static bool fail_at_end(struct proto_reading *reading, const ProtobufCMessage *message, size_t end)
{
    return fail(reading, message,
                end >= reading->size ? "the file is cut short" : "a field runs past the end");
}

static inline bool read_varint(struct proto_reading *reading, size_t end, uint64_t *value)
{
    size_t limit = end < reading->size ? end : reading->size;
    /* These are locals because the compiler must assume that the bytes alias `reading`. */
    const uint8_t *bytes = (const uint8_t *)reading->bytes;
    size_t at = reading->at;
    if (at < limit && bytes[at] < 0x80) {
        *value = bytes[reading->at++];
        return true;
    }
    uint64_t sum = 0;
    uint8_t byte = 0x80;
    for (int shift = 0; byte >= 0x80 && at < limit && shift <= MAX_VARINT_SHIFT; shift += 7) {
        byte = bytes[at++];
        sum |= (uint64_t)(byte & 0x7f) << shift;
    }
    reading->at = at;
    *value = sum;
    return byte < 0x80;
}

static bool fail_in_number(struct proto_reading *reading, const ProtobufCMessage *message,
                           size_t end)
{
    return reading->at < end && reading->at < reading->size
               ? fail(reading, message, "a number is too long")
               : fail_at_end(reading, message, end);
}

static bool is_number(const ProtobufCFieldDescriptor *field)
{
    return field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_BYTES &&
           field->type != PROTOBUF_C_TYPE_MESSAGE;
}

static bool takes(const ProtobufCFieldDescriptor *field, int wire_type)
{
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return is_number(field);
    return wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
           (!is_number(field) || field->label == PROTOBUF_C_LABEL_REPEATED);
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessage *message, uint32_t number)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    return number <= type->n_fields && type->fields[number - 1].id == number
               ? &type->fields[number - 1]
               : protobuf_c_message_descriptor_get_field(type, number);
}

static bool has_control_character(const char *text, size_t length)
{
    while (length && (uint8_t)text[length - 1] >= ' ')
        length--;
    return length;
}

static bool read_message(struct proto_reading *reading, ProtobufCMessage *message, size_t end);

/* `field` is NULL if it is unknown. */
static bool read_bytes(struct proto_reading *reading, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, size_t end)
{
    if (field && reading->deferred && field->descriptor == reading->deferred &&
        end <= reading->size) {
        if (reading->n_parts >= MAX_PARTS)
            return fail(reading, message, "the lists are over the limit of 33554432 items");
        MESSAGE_APPEND(reading->arena, reading, parts,
                       ((struct proto_part){message, reading->at, end}));
        reading->at = end;
        return true;
    }
    if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
        return read_message(reading, message_put_child(reading->arena, message, field), end);
    if (end > reading->size)
        return fail_at_end(reading, message, end);
    for (uint64_t value; field && is_number(field) && reading->at < end;) {
        if (!read_varint(reading, end, &value))
            return fail_in_number(reading, message, end);
        if (message_is_full(message, field))
            return fail(reading, message, MESSAGE_LIST_IS_FULL);
        message_put_number(reading->arena, message, field, value);
    }
    const char *bytes = reading->bytes + reading->at;
    if (reading->is_trial && field && field->type == PROTOBUF_C_TYPE_STRING &&
        has_control_character(bytes, end - reading->at))
        return fail(reading, message, "a name is no text");
    if (field && !is_number(field))
        message_put_bytes(reading->arena, message, field, bytes, end - reading->at);
    reading->at = end;
    return true;
}

static bool read_field(struct proto_reading *reading, ProtobufCMessage *message, size_t end)
{
    uint64_t tag, value = 0;
    if (!read_varint(reading, end, &tag))
        return fail_in_number(reading, message, end);
    int wire_type = (int)(tag & 7);
    bool is_fixed =
        wire_type == PROTOBUF_C_WIRE_TYPE_32BIT || wire_type == PROTOBUF_C_WIRE_TYPE_64BIT;
    if (tag < 8 || tag > UINT32_MAX ||
        (!is_fixed && wire_type > PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED))
        return fail(reading, message, "no field starts here");
    const ProtobufCFieldDescriptor *field = find_field(message, tag >> 3);
    if (field && !takes(field, wire_type) &&
        (!(field = find_field(message, (tag >> 3) + EARLIER_MEANING)) || !takes(field, wire_type)))
        return fail(reading, message, "a field has the wrong type");
    if (field && message_is_full(message, field))
        return fail(reading, message, MESSAGE_LIST_IS_FULL);

    if (is_fixed)
        value = wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? sizeof(uint32_t) : sizeof(uint64_t);
    else if (!read_varint(reading, end, &value))
        return fail_in_number(reading, message, end);
    if (wire_type != PROTOBUF_C_WIRE_TYPE_VARINT && value > end - reading->at)
        return fail(reading, message, "a field runs past the end");
    if (wire_type != PROTOBUF_C_WIRE_TYPE_VARINT) {
        if (!read_bytes(reading, message, field, reading->at + value))
            return false;
    } else if (field) {
        message_put_number(reading->arena, message, field, value);
    }
    reading->fields_read += field != NULL;
    return true;
}

/* Most fields of a large file are single 64-bit numbers. False leaves it to read_field(). */
static inline bool read_plain_number(struct proto_reading *reading, ProtobufCMessage *message,
                                     size_t end)
{
    size_t start = reading->at;
    uint8_t tag = start < reading->size ? reading->bytes[start] : 0;
    const ProtobufCFieldDescriptor *field =
        tag && !(tag & 0x87) ? find_field(message, tag >> 3) : NULL;
    if (!field || field->type != PROTOBUF_C_TYPE_INT64 || field->label == PROTOBUF_C_LABEL_REPEATED)
        return false;
    reading->at++;
    if (!read_varint(reading, end, (void *)((char *)message + field->offset))) {
        reading->at = start;
        return false;
    }
    reading->fields_read++;
    return true;
}

static bool read_message(struct proto_reading *reading, ProtobufCMessage *message, size_t end)
{
    while (reading->at < end) {
        if (!read_plain_number(reading, message, end) && !read_field(reading, message, end))
            return false;
    }
    return true;
}

bool proto_read_part(struct proto_reading *reading, const struct proto_part *part,
                     ProtobufCMessage *message)
{
    reading->at = part->start;
    return read_message(reading, message, part->end);
}

bool proto_read_wire(struct proto_reading *reading, ProtobufCMessage *message)
{
    while (reading->at < reading->size) {
        if (!read_field(reading, message, SIZE_MAX))
            return false;
    }
    return true;
}
