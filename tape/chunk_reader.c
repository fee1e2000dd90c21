#include "tape/chunk_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SEARCH_BYTES = 4096
};

int chunk_reader_open(struct chunk_reader *reader, const char *path, const char *magic,
                      uint32_t max_version)
{
    struct chunk_file_header header;
    *reader = (struct chunk_reader){.offset = sizeof(header)};
    reader->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (reader->fd < 0)
        return -errno;
    ssize_t size = pread(reader->fd, &header, sizeof(header), 0);
    if (size < (ssize_t)sizeof(header))
        return size < 0 ? -errno : -ENODATA;

    reader->context = ZSTD_createDCtx();
    reader->stored = malloc(CHUNK_MAX_PACKED);
    reader->raw = malloc(CHUNK_MAX_RAW);
    if (!reader->context || !reader->stored || !reader->raw)
        return -ENOMEM;
    bool has_magic = memcmp(header.magic, magic, sizeof(header.magic)) == 0;
    reader->version = has_magic ? header.version : 0;
    if (reader->version > max_version)
        return -EPROTONOSUPPORT;
    return reader->version && !header.reserved ? 0 : -EBADMSG;
}

static bool is_sound(const struct chunk_header *header)
{
    return memcmp(header->sync, CHUNK_SYNC, sizeof(header->sync)) == 0 &&
           header->header_checksum ==
               chunk_checksum(header, offsetof(struct chunk_header, header_checksum)) &&
           header->type > 0 && header->type <= INT32_MAX &&
           header->stored_size <= CHUNK_MAX_PACKED && header->raw_size <= CHUNK_MAX_RAW;
}

/* Moves past the current byte, to the next one that could start a header. */
static int skip_damage(struct chunk_reader *reader)
{
    reader->damaged_chunks += !reader->searching;
    reader->searching = true;
    ssize_t size = pread(reader->fd, reader->stored, SEARCH_BYTES, ++reader->offset);
    if (size < 0)
        return -errno;
    const uint8_t *found = memchr(reader->stored, CHUNK_SYNC[0], size);
    reader->offset += found ? found - reader->stored : size;
    return 0;
}

static bool unpack(struct chunk_reader *reader, const struct chunk_header *header)
{
    return chunk_checksum(reader->stored, header->stored_size) == header->payload_checksum &&
           ZSTD_decompressDCtx(reader->context, reader->raw, CHUNK_MAX_RAW, reader->stored,
                               header->stored_size) == header->raw_size;
}

int chunk_reader_next(struct chunk_reader *reader, struct codec_input *contents)
{
    for (;;) {
        struct chunk_header header;
        ssize_t size = pread(reader->fd, &header, sizeof(header), reader->offset);
        if (size < (ssize_t)sizeof(header))
            return size < 0 ? -errno : 0;
        if (!is_sound(&header)) {
            int error = skip_damage(reader);
            if (error)
                return error;
            continue;
        }
        reader->searching = false;

        off_t payload = reader->offset + (off_t)sizeof(header);
        size = pread(reader->fd, reader->stored, header.stored_size, payload);
        if (size < (ssize_t)header.stored_size)
            return size < 0 ? -errno : 0;
        reader->offset = payload + size;
        if (unpack(reader, &header)) {
            *contents = (struct codec_input){reader->raw, reader->raw + header.raw_size};
            return (int)header.type;
        }
        reader->damaged_chunks++;
    }
}

void chunk_reader_close(struct chunk_reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    ZSTD_freeDCtx(reader->context);
    free(reader->stored);
    free(reader->raw);
    *reader = (struct chunk_reader){.fd = -1};
}
