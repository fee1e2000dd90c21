#include "profile/model/row_codec.h"

#include "profile/base/containers.h"

void row_encoder_init(struct row_encoder *encoder, const struct row_schema *schema)
{
    *encoder = (struct row_encoder){.schema = *schema, .width = 1};
    for (int i = 0; i < schema->member_count; i++) {
        unsigned position = column_position(schema->columns[i]);
        if (position < ROW_MAX_FIELDS)
            encoder->width = MAX(encoder->width, position + 1);
    }
    encoder->most_bytes = ((encoder->width - 1) / TAPE_MAX_FIELDS + 1) * CODEC_MAX_RECORD;
}

static size_t place_of(int64_t column)
{
    return (uint16_t)column;
}

uint8_t *row_encode(struct row_encoder *encoder, struct codec *codec, uint8_t *out, const void *row)
{
    const int64_t *members = row, *columns = encoder->schema.columns;
    int64_t *places = encoder->places;
    for (size_t i = encoder->schema.member_count; i--;)
        places[place_of(columns[i])] = members[i];
    out = codec_put_record(codec, out, encoder->schema.kind, 0, &places[1],
                           MIN(encoder->width, TAPE_MAX_FIELDS));
    /* A continuation is written whole, or it would keep fields from that of another table. */
    for (unsigned at = TAPE_MAX_FIELDS; at < encoder->width; at += TAPE_MAX_FIELDS)
        out = codec_put_record(codec, out, ROW_CONTINUATION, 0, &places[1 + at], TAPE_MAX_FIELDS);
    return out;
}

bool row_read(struct codec *codec, struct codec_input *in, struct stored_row *stored)
{
    int64_t *fields = &stored->places[1];
    if (stored->width > TAPE_MAX_FIELDS)
        memset(fields, 0, stored->width * sizeof(*fields));
    stored->width = 0;
    do {
        struct tape_record record;
        if (!codec_get_record(codec, in, &record))
            return false;
        if (!stored->width)
            stored->kind = record.kind;
        if (stored->width < ROW_MAX_FIELDS) {
            memcpy(&fields[stored->width], record.field, sizeof(record.field));
            stored->width += TAPE_MAX_FIELDS;
        }
    } while (in->next < in->end && *in->next == ROW_CONTINUATION);
    return true;
}

void row_decode(const struct row_schema *schema, const struct stored_row *stored, void *row)
{
    const int64_t *columns = schema->columns;
    int64_t *members = row;
#pragma GCC unroll 8
    for (size_t i = 0, count = schema->member_count; i < count; i++)
        members[i] = stored->places[place_of(columns[i])];
}
