#include "proto/messages.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* glibc's own handler exits with 1, which to our callers means that a check failed. */
static __attribute__((noreturn)) void run_out_of_memory(void)
{
    fputs("steptape: out of memory\n", stderr);
    exit(2);
}

void arena_open(struct obstack *arena)
{
    obstack_alloc_failed_handler = run_out_of_memory;
    obstack_specify_allocation(arena, 1 << 20, sizeof(int64_t), malloc, free);
}

void arena_close(struct obstack *arena)
{
    obstack_free(arena, NULL);
}

char *arena_text(struct obstack *arena, const char *text, size_t length)
{
    return obstack_copy0(arena, text, length);
}

char *arena_format(struct obstack *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    obstack_vprintf(arena, format, arguments);
    va_end(arguments);
    obstack_1grow(arena, '\0');
    return obstack_finish(arena);
}

void *message_new(struct obstack *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = obstack_alloc(arena, descriptor->sizeof_message);
    descriptor->message_init(message);
    return message;
}

void *message_make_room(struct obstack *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = obstack_alloc(arena, (count ? 2 * count : 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

static void *place_for(struct obstack *arena, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, size_t size)
{
    void *member = (char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return member;
    size_t *count = (size_t *)((char *)message + field->quantifier_offset);
    char *items;
    memcpy(&items, member, sizeof(items));
    items = message_make_room(arena, items, *count, size);
    memcpy(member, &items, sizeof(items));
    return items + (*count)++ * size;
}

void message_put_number(struct obstack *arena, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field, uint64_t value)
{
    uint32_t narrow = field->type == PROTOBUF_C_TYPE_BOOL ? value != 0 : (uint32_t)value;
    if (field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64)
        memcpy(place_for(arena, message, field, sizeof(value)), &value, sizeof(value));
    else
        memcpy(place_for(arena, message, field, sizeof(narrow)), &narrow, sizeof(narrow));
}

void message_put_bytes(struct obstack *arena, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, const char *bytes, size_t length)
{
    char *copy = arena_text(arena, bytes, length);
    ProtobufCBinaryData data = {length, (uint8_t *)copy};
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        memcpy(place_for(arena, message, field, sizeof(data)), &data, sizeof(data));
    else
        memcpy(place_for(arena, message, field, sizeof(copy)), &copy, sizeof(copy));
}

static bool is_map_of_messages(const ProtobufCMessageDescriptor *entry)
{
    return entry->n_fields == 2 && entry->fields[1].type == PROTOBUF_C_TYPE_MESSAGE &&
           strcmp(entry->fields[1].name, "value") == 0;
}

ProtobufCMessage *message_put_child(struct obstack *arena, ProtobufCMessage *message,
                                    const ProtobufCFieldDescriptor *field)
{
    ProtobufCMessage *child = NULL;
    void *place = place_for(arena, message, field, sizeof(child));
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        memcpy(&child, place, sizeof(child));
    if (child)
        return child;
    child = message_new(arena, field->descriptor);
    memcpy(place, &child, sizeof(child));
    if (is_map_of_messages(child->descriptor))
        message_put_child(arena, child, &child->descriptor->fields[1]);
    return child;
}

void *message_add(struct obstack *arena, ProtobufCMessage *message, const void *member)
{
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    while ((char *)message + field->offset != member)
        field++;
    return message_put_child(arena, message, field);
}
