/* Reads the chunks of a file that may be damaged, torn or still growing. */
#pragma once

#include "tape/chunk.h"
#include "tape/codec.h"

#include <sys/types.h>

struct chunk_reader {
    int fd;
    off_t offset;
    uint32_t version;
    int64_t damaged_chunks;
    bool searching; /* for a sound header, after a damaged one */
    ZSTD_DCtx *context;
    uint8_t *stored;
    uint8_t *raw;
};

/* Returns 0; -ENODATA if the header is not whole yet; -EBADMSG if it is damaged or of another
 * kind; -EPROTONOSUPPORT, with `version` set, if it is newer than `max_version`; or open's error.
 * After -EBADMSG and -EPROTONOSUPPORT chunks can still be read. Always call chunk_reader_close().
 */
int chunk_reader_open(struct chunk_reader *reader, const char *path, const char *magic,
                      uint32_t max_version);

/* Returns the next sound chunk's type, 0 if no whole chunk is left for now, or a negative errno.
 * `contents` is valid until the next call. */
int chunk_reader_next(struct chunk_reader *reader, struct codec_input *contents);

void chunk_reader_close(struct chunk_reader *reader);
