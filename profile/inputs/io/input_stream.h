/* Reads the content of a file or a pipe as a stream of bytes. It undoes gzip, and turns text that
 * has a byte-order mark into UTF-8 without one. Every reader of another tool's files gets its bytes
 * here: it opens a stream, reads, checks for a failure, and closes it. */
#pragma once

#include "profile/base/error.h"
#include "profile/base/progress.h"

#include <stddef.h>

struct input_stream;

/* Never returns NULL: a failure to open shows as a failure to read. `path` must outlive the
 * result. */
struct input_stream *input_stream_open(const char *path);

/* Gives less than `size` only at the end of the content, or after a failure. */
size_t input_stream_read(struct input_stream *stream, char *bytes, size_t size);

/* Returns 0, or the failure so far. -ENODATA is a stream cut short, whose content was sound. */
int input_stream_check(const struct input_stream *stream, struct error *error);

/* Returns the size of the content if that is the whole of a regular file, unchanged, and else 0. */
int64_t input_stream_plain_size(const struct input_stream *stream);

/* Maps that many bytes for the caller to unmap, or returns NULL. */
char *input_stream_map(const struct input_stream *stream);

void input_stream_tell_progress(const struct input_stream *stream, const struct progress *progress);

void input_stream_close(struct input_stream *stream);
