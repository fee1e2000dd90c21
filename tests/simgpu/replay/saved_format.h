/*
 * A file of raw activity buffers: a header, then chunks. Each chunk is padded to 8 bytes. Numbers
 * are in the byte order of the machine that saved them.
 */
#pragma once

#include <stdint.h>

#define SAVED_MAGIC "CUPTIBUF"

enum {
    SAVED_FORMAT_VERSION = 1
};

struct saved_header {
    char magic[8];
    uint32_t format_version;
    uint32_t cupti_version; /* From cuptiGetVersion. */
};

enum saved_chunk_type {
    SAVED_BUFFER = 1, /* The valid bytes of one buffer, untouched. */
    SAVED_STRING,     /* A 64-bit pointer, then the text there, with its NUL, for later buffers. */
    SAVED_TOTALS,     /* struct saved_totals. It is last, unless the process was killed. */
};

struct saved_chunk {
    uint32_t type;
    uint32_t bytes; /* Without this header and the padding. */
};

struct saved_totals {
    uint64_t dropped_records; /* By CUPTI. */
    uint64_t omitted_buffers; /* For the limit on the file's size. */
};
