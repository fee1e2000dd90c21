/* The content of an input: gzip is undone, and what has a byte-order mark becomes UTF-8 without it.
 * Every reader of another tool's files gets its bytes here. */
#ifndef PROFILE_INPUTS_IO_SOURCE_H
#define PROFILE_INPUTS_IO_SOURCE_H

#include "profile/base/error.h"
#include "profile/base/progress.h"

#include <stdbool.h>
#include <stddef.h>

struct source;

/* A failure to open is reported like a failure to read. `path` must outlive it. */
struct source *source_open(const char *path);

/* Gives less than `size` only at the end of the content, or after a failure. */
size_t source_read(struct source *source, char *bytes, size_t size);

/* Returns 0, or the failure so far. -ENODATA is a stream cut short, whose content was sound. */
int source_check(const struct source *source, struct error *error);

/* The size of the content if that is the whole of a regular file, unchanged; or else 0. */
int64_t source_plain_size(const struct source *source);

/* Maps that many bytes, for the caller to unmap. NULL if it cannot. */
char *source_map(const struct source *source);

void source_tell_progress(const struct source *source, const struct progress *progress);

void source_close(struct source *source);

#endif
