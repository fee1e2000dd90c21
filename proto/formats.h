/* This parses protobuf's wire and text formats into messages, and writes the text format.
 *
 * protobuf-c's own reader cannot say where a file is broken, refuses a field that has had two wire
 * types, and has no text format. These know only the field types that our schemas use. None of
 * those nests in itself, which bounds their recursion. */
#pragma once

#include "proto/messages.h"

/* A message that is skipped for now, and that proto_read_part() can parse later. */
struct proto_part {
    ProtobufCMessage *owner;
    size_t start, end;
};

/* The caller sets the first group of members, and parsing fills in the second. */
struct proto_reading {
    struct obstack *arena;
    const char *bytes; /* for text, followed by a zero */
    size_t size;
    bool is_trial; /* the type is a guess, so a control character in a string is a fault */
    const ProtobufCMessageDescriptor *deferred; /* on the wire, this type goes into `parts` */

    struct proto_part *parts;
    size_t n_parts;
    int64_t fields_read;
    size_t at; /* after a fault, where it is */
    char fault[200];
};

/* The three readers return false if the input is broken, and `fault` then says how. */
bool proto_read_wire(struct proto_reading *reading, ProtobufCMessage *message);
bool proto_read_part(struct proto_reading *reading, const struct proto_part *part,
                     ProtobufCMessage *message);

/* Reads from `at` to the end, or if `is_in_braces` to the closing brace. */
bool proto_read_text(struct proto_reading *reading, ProtobufCMessage *message, bool is_in_braces);

/* Points `word` past any blanks and comments, and returns the length of the word there. */
size_t proto_first_word(const char *text, const char **word);

/* Writes the message on one line, in braces. Its repeated fields must all be messages. */
void proto_write_text(FILE *out, const ProtobufCMessage *message);
