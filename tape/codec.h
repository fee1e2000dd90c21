/* Records and names as bytes. A record is coded as its difference from the last one of its kind,
 * and says which fields it has, so a reader can skip kinds and fields that it does not know. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

enum {
    CODEC_MAX_VARINT = 10,
    CODEC_MAX_RECORD = 1 + CODEC_MAX_VARINT * (2 + TAPE_MAX_FIELDS),
    CODEC_NAME_OVERHEAD = 2 * CODEC_MAX_VARINT,
};

/* Zeroed at the start of each chunk. */
struct codec {
    int64_t time;
    int64_t fields[UINT8_MAX + 1][TAPE_MAX_FIELDS];
};

struct codec_input {
    const uint8_t *next;
    const uint8_t *end;
};

/* Both return the end of what they wrote. The caller provides room for the largest result. */
uint8_t *codec_put_record(struct codec *codec, uint8_t *out, uint8_t kind, int64_t time,
                          const int64_t *fields, size_t field_count);
uint8_t *codec_put_name(uint8_t *out, uint64_t id, const char *text, size_t length);

/* Both return false at the end of the input or at malformed bytes. Fields that the writer left out
 * are zero. `record->thread` is not touched. `text` points into the input and has no terminator. */
bool codec_get_record(struct codec *codec, struct codec_input *in, struct tape_record *record);
bool codec_get_name(struct codec_input *in, uint64_t *id, const char **text, size_t *length);
