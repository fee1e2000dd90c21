/* Reads the content of a file or a pipe as a stream of bytes. It undoes gzip, and turns text that
 * has a byte-order mark into UTF-8 without one. Every reader of another tool's files gets its bytes
 * here: it opens a stream, reads, checks for a failure, and closes it. */
#ifndef PROFILE_INPUTS_IO_SOURCE_H
#define PROFILE_INPUTS_IO_SOURCE_H

#include "profile/base/error.h"
#include "profile/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

struct source;

/* Never returns NULL: a failure to open shows as a failure to read. `path` must outlive the
 * result. */
struct source *source_open(const char *path);

/* Gives less than `size` only at the end of the content, or after a failure. */
size_t source_read(struct source *source, char *bytes, size_t size);

/* Returns 0, or the failure so far. -ENODATA is a stream cut short, whose content was sound. */
int source_check(const struct source *source, struct error *error);

/* Returns the size of the content if that is the whole of a regular file, unchanged, and else 0. */
int64_t source_plain_size(const struct source *source);

/* Maps that many bytes for the caller to unmap, or returns NULL. */
char *source_map(const struct source *source);

void source_tell_progress(const struct source *source, const struct progress *progress);

void source_close(struct source *source);

#endif
