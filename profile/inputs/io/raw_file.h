/* Reads the bytes of a file or a pipe by offset.
 *
 * Readers take turns to recognise an input, and some commands read it twice. So what comes from a
 * pipe is copied to a nameless temporary file, which lasts as long as the process. */
#ifndef PROFILE_INPUTS_IO_RAW_FILE_H
#define PROFILE_INPUTS_IO_RAW_FILE_H

#include "profile/base/error.h"

#include <stdint.h>
#include <sys/types.h>

#define STANDARD_INPUT_PATH "/dev/stdin"

struct raw_file {
    const char *path;
    int fd;            /* of a regular file, or -1 */
    int64_t size;      /* 0 for a pipe */
    struct pipe *pipe; /* or NULL */
};

int raw_file_open(struct raw_file *file, const char *path, struct error *error);

/* Returns how many bytes it read, 0 at the end, or a negative errno. `offset` must not be past what
 * has been read so far. */
ssize_t raw_file_read(struct raw_file *file, int64_t offset, void *bytes, size_t size,
                      struct error *error);

void raw_file_close(struct raw_file *file);

#endif
