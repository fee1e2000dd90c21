/* The framing of tape segments and digests: a file header, then compressed, checksummed chunks. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <zstd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "headers are stored as they lie in memory");

#define CHUNK_TAPE_MAGIC "STEPTAPE"
#define CHUNK_DIGEST_MAGIC "STDIGEST"
#define CHUNK_SYNC "\xf5STC"

enum chunk_type {
    CHUNK_RECORDS = 1,
    CHUNK_NAMES = 2
};

struct chunk_file_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
};

struct chunk_header {
    char sync[4];
    uint32_t type;
    uint32_t stored_size;
    uint32_t raw_size;
    uint32_t payload_checksum;
    uint32_t header_checksum; /* of the fields above: tells a damaged size from a torn tail */
};

enum {
    CHUNK_MAX_RAW = 256 << 10,
    CHUNK_MAX_PACKED = sizeof(struct chunk_header) + ZSTD_COMPRESSBOUND(CHUNK_MAX_RAW),
};

struct chunk_file_header chunk_file_header(const char *magic, uint32_t version);

uint32_t chunk_checksum(const void *data, size_t size) __attribute__((nonnull));

/* Writes a whole chunk into `out`, which has room for CHUNK_MAX_PACKED bytes.
 * Returns its size, or 0 if zstd ran out of memory. */
size_t chunk_pack(ZSTD_CCtx *context, enum chunk_type type, const void *raw, size_t raw_size,
                  uint8_t *out);

/* Writes all of `data`, or returns a negative errno. */
int chunk_write(int fd, const void *data, size_t size);
