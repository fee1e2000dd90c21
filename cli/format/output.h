/* Writes a file that appears whole or not at all: open it, write, and close it, which renames a
 * temporary file into place. It is gzipped if its name ends in .gz. A pipe or device is written to
 * directly. */
#pragma once

#include "profile/base/error.h"

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>
#include <stdio.h>
#include <zlib.h>

struct output {
    FILE *stream; /* to write to */
    const char *path;
    char *temporary; /* NULL when writing straight to a pipe or device */
    gzFile file;
    int error;
};

/* From now on, no output replaces that file. Nor does one ever replace a tape's segments, row
 * files, digest or checkpoint. */
void output_protect(const char *input);

/* `output` must not move until it is closed. A failure to write shows at output_close(). */
int output_open(struct output *output, const char *path, struct error *error);
int output_close(struct output *output, struct error *error);

/* These two write a whole file. */
int output_bytes(const char *path, const void *data, size_t size, struct error *error);
int output_message(const char *path, const ProtobufCMessage *message, struct error *error);
