/* Reads protobuf's binary and text formats into messages, and writes the text format.
 *
 * protobuf-c's own reader cannot say where a file is broken, refuses a field that has had two wire
 * types, and has no text format. These know only the field types that our schemas use. None of
 * those nests in itself, which bounds their recursion. */
#ifndef PROTO_FORMATS_H
#define PROTO_FORMATS_H

#include "proto/messages.h"

#include <stdbool.h>
#include <stdio.h>

struct proto_part {
    ProtobufCMessage *owner;
    size_t start, end;
};

struct proto_reading {
    struct obstack *arena;
    const char *bytes; /* for text, followed by a zero */
    size_t size;
    bool is_trial; /* of a guess at the type: a string with a control character is then a fault */
    const ProtobufCMessageDescriptor *put_off; /* on the wire, these are only noted in `parts` */

    struct proto_part *parts;
    size_t n_parts;
    int64_t fields_read;
    size_t at; /* after a fault, where it is */
    char fault[200];
};

/* These return false after a fault. */
bool proto_read_wire(struct proto_reading *reading, ProtobufCMessage *message);
bool proto_read_part(struct proto_reading *reading, const struct proto_part *part,
                     ProtobufCMessage *message);

/* From `at` to the end; or if `is_in_braces`, to the closing one. */
bool proto_read_text(struct proto_reading *reading, ProtobufCMessage *message, bool is_in_braces);

/* The first word, after blanks and comments. */
size_t proto_first_word(const char *text, const char **word);

/* On one line, in braces. Only for messages whose repeated fields are messages. */
void proto_write_text(FILE *out, const ProtobufCMessage *message);

#endif
