/* Writes a file that appears whole or not at all: open it, write, and close it, which renames a
 * temporary file into place. It is gzipped if its name ends in .gz. A pipe or device is written to
 * directly. */
#ifndef CLI_FORMAT_OUTPUT_H
#define CLI_FORMAT_OUTPUT_H

#include "profile/base/error.h"

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>
#include <stdio.h>
#include <zlib.h>

struct output {
    const char *path;
    char *temporary; /* NULL when writing straight to a pipe or device */
    gzFile file;
    int error;
};

/* From now on, no output replaces that file. The files of tapes are never replaced. */
void output_protect(const char *input);

int output_open(struct output *output, const char *path, struct error *error);

/* A failure shows at output_close(). */
void output_write(struct output *output, const void *data, size_t size);

int output_close(struct output *output, struct error *error);

/* These two open and close an output that is written through a stdio stream. */
int output_open_stream(struct output *output, const char *path, FILE **stream, struct error *error);
int output_close_stream(struct output *output, FILE *stream, struct error *error);

/* Writes a file that holds one protobuf message. */
int output_message(const char *path, const ProtobufCMessage *message, struct error *error);

#endif
