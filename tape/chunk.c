#include "tape/chunk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The fastest of zstd's ordinary levels. The negative ones leave literals uncoded. */
enum {
    LEVEL = 1
};

struct chunk_file_header chunk_file_header(const char *magic, uint32_t version)
{
    struct chunk_file_header header = {.version = version};
    memcpy(header.magic, magic, sizeof(header.magic));
    return header;
}

uint32_t chunk_checksum(const void *data, size_t size)
{
    return XXH32(data, size, 0);
}

size_t chunk_pack(ZSTD_CCtx *context, enum chunk_type type, const void *raw, size_t raw_size,
                  uint8_t *out)
{
    struct chunk_header header = {.type = type, .raw_size = raw_size};
    uint8_t *payload = out + sizeof(header);
    size_t stored = ZSTD_compressCCtx(context, payload, CHUNK_MAX_PACKED - sizeof(header), raw,
                                      raw_size, LEVEL);
    if (ZSTD_isError(stored))
        return 0;
    memcpy(header.sync, CHUNK_SYNC, sizeof(header.sync));
    header.stored_size = stored;
    header.payload_checksum = chunk_checksum(payload, stored);
    header.header_checksum =
        chunk_checksum(&header, offsetof(struct chunk_header, header_checksum));
    memcpy(out, &header, sizeof(header));
    return sizeof(header) + stored;
}

int chunk_write(int fd, const void *data, size_t size)
{
    for (const char *next = data; size;) {
        ssize_t written = write(fd, next, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written ? -errno : -EIO;
        next += written;
        size -= written;
    }
    return 0;
}
