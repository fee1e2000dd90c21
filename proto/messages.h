/* This builds protobuf-c's messages in an arena, which owns them and all that they point to. Open
 * an arena, make a message, and add to its fields. Nothing is freed until the arena is closed, and
 * running out of memory ends the program. */
#pragma once

#include <obstack.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdio.h>

void arena_open(struct obstack *arena);
void arena_close(struct obstack *arena);

char *arena_text(struct obstack *arena, const char *text, size_t length);
char *arena_format(struct obstack *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void *message_new(struct obstack *arena, const ProtobufCMessageDescriptor *descriptor);

/* `type` is as in protobuf-c's names of functions, such as tfprof__exec_profile. */
#define MESSAGE_NEW(arena, type) message_new(arena, &type##__descriptor)

/* Returns `items`, or a copy with room for one more. A list doubles whenever its length reaches a
 * power of two, so it needs no capacity. */
void *message_make_room(struct obstack *arena, void *items, size_t count, size_t item_size);

#define MESSAGE_APPEND(arena, message, field, value)                                               \
    do {                                                                                           \
        (message)->field = message_make_room(arena, (message)->field, (message)->n_##field,        \
                                             sizeof(*(message)->field));                           \
        (message)->field[(message)->n_##field++] = (value);                                        \
    } while (0)

/* Appends a new message to a repeated field, and points at it. A map's entry has its value. */
#define MESSAGE_ADD(arena, message, field)                                                         \
    ((__typeof__(*(message)->field))message_add(arena, &(message)->base, &(message)->field))
void *message_add(struct obstack *arena, ProtobufCMessage *message, const void *member);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
/* `item` is each element of a repeated field in turn, not a pointer to it. */
#define message_for_each(item, message, field)                                                     \
    for (__typeof__(*(message)->field) *item##_at = (message)->field, item;                        \
         item##_at && item##_at < (message)->field + (message)->n_##field &&                       \
         (item = *item##_at, 1);                                                                   \
         item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Lists are limited because an obstack takes sizes as int, and because an empty item takes two
 * bytes in a file but hundreds in memory. */
#define MESSAGE_MAX_ITEMS (1 << 24)
#define MESSAGE_LIST_IS_FULL "a list is over the limit of 16777216 items"

static inline bool message_is_full(const ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED &&
           *(const size_t *)((const char *)message + field->quantifier_offset) >= MESSAGE_MAX_ITEMS;
}

/* The readers use these three. Each sets a field, or adds to a repeated one. */
void message_put_number(struct obstack *arena, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field, uint64_t value);
void message_put_bytes(struct obstack *arena, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, const char *bytes, size_t length);

/* A single field that is set already is returned, to be merged into. A map's entry is given its
 * value at once, since a writer may leave out an empty one. */
ProtobufCMessage *message_put_child(struct obstack *arena, ProtobufCMessage *message,
                                    const ProtobufCFieldDescriptor *field);
