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

uint8_t *row_encode(struct row_encoder *encoder, struct codec *codec, uint8_t *out, const void *row)
{
    const struct row_schema *schema = &encoder->schema;
    const int64_t *members = row;
    for (int i = 0; i < schema->member_count; i++) {
        unsigned position = column_position(schema->columns[i]);
        if (position < ROW_MAX_FIELDS)
            encoder->fields[position] = members[i];
    }
    out = codec_put_record(codec, out, schema->kind, 0, encoder->fields,
                           MIN(encoder->width, TAPE_MAX_FIELDS));
    /* A continuation is written whole, or it would keep fields from that of another table. */
    for (unsigned at = TAPE_MAX_FIELDS; at < encoder->width; at += TAPE_MAX_FIELDS)
        out = codec_put_record(codec, out, ROW_CONTINUATION, 0, &encoder->fields[at],
                               TAPE_MAX_FIELDS);
    return out;
}

bool row_read(struct codec *codec, struct codec_input *in, struct stored_row *stored)
{
    struct tape_record surplus;
    stored->record_count = 0;
    do {
        bool has_room = stored->record_count < ROW_MAX_RECORDS;
        if (!codec_get_record(codec, in,
                              has_room ? &stored->records[stored->record_count++] : &surplus))
            return false;
    } while (in->next < in->end && *in->next == ROW_CONTINUATION);
    return true;
}

void row_decode(const struct row_schema *schema, const struct stored_row *stored, void *row)
{
    int64_t *members = row;
    for (int i = 0; i < schema->member_count; i++) {
        unsigned position = column_position(schema->columns[i]),
                 record = position / TAPE_MAX_FIELDS;
        members[i] = record < stored->record_count
                         ? stored->records[record].field[position % TAPE_MAX_FIELDS]
                         : 0;
    }
}
