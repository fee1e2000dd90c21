/* Turns rows into the records of a digest, and back.
 *
 * A row's schema is an instance of the row's own struct, in which each member holds a column: the
 * member's position among the stored fields, and what it refers to. So the order of a struct's
 * members means nothing on disk. A member that a file lacks is read as 0, and a field that no
 * member claims is skipped.
 *
 * A record has TAPE_MAX_FIELDS fields. A wider row goes on in records of kind ROW_CONTINUATION,
 * which follow it directly and in the same chunk. */
#pragma once

#include "tape/codec.h"

enum {
    ROW_CONTINUATION = 9,
    ROW_MAX_RECORDS = 4,
    ROW_MAX_FIELDS = ROW_MAX_RECORDS * TAPE_MAX_FIELDS,
};

/* A file that has a value outside its column's range is unsound. */
enum column_type {
    COLUMN_LEFT_OUT, /* a member that its schema forgot, which test_schema reports */
    COLUMN_UNSTORED, /* read as 0 */
    COLUMN_NUMBER,   /* any value */
    COLUMN_STRING,   /* any value, since an unknown id is the empty string */
    COLUMN_SERIAL,   /* a count or offset: not negative, and small enough to be added up */
    COLUMN_BELOW,    /* from 0 to just below the argument, as for an enum that indexes arrays */
    COLUMN_INDEX,    /* a row of the table whose record kind is the argument */
    COLUMN_INDEX_OR_NONE,
};

#define COLUMN(type, position, argument)                                                           \
    ((int64_t)(type) << 32 | (argument) << 16 | ((position) + 1))

static inline enum column_type column_type(int64_t column)
{
    return (enum column_type)(column >> 32);
}

static inline int column_argument(int64_t column)
{
    return (uint16_t)(column >> 16);
}

/* The result is beyond ROW_MAX_FIELDS for a member that is not stored. */
static inline unsigned column_position(int64_t column)
{
    return (uint16_t)(column - 1);
}

struct row_schema {
    uint8_t kind; /* of its record */
    int member_count;
    const int64_t *columns; /* one for each member, in the struct's order */
};

#define ROW_SCHEMA(kind, columns)                                                                  \
    {                                                                                              \
        kind, sizeof(columns) / sizeof(int64_t), (const int64_t *)&(columns)                       \
    }

/* An array of places has a row's fields from index 1 on. Members that are not stored use index 0,
 * so that rows are copied without a branch for each member. */
#define ROW_PLACES (1 + ROW_MAX_FIELDS)

/* An encoder writes any number of rows of one schema. */
struct row_encoder {
    struct row_schema schema;
    unsigned width;     /* in fields */
    int64_t most_bytes; /* that one row can take */
    int64_t places[ROW_PLACES];
};

void row_encoder_init(struct row_encoder *encoder, const struct row_schema *schema);

/* Returns the end of what it wrote. The caller provides room for `most_bytes`. */
uint8_t *row_encode(struct row_encoder *encoder, struct codec *codec, uint8_t *out,
                    const void *row);

/* A row as a file has it. It is zeroed before its first use, and fields from `width` on stay 0. */
struct stored_row {
    uint8_t kind;
    unsigned width;
    int64_t places[ROW_PLACES];
};

static inline int64_t stored_field(const struct stored_row *stored, unsigned position)
{
    return stored->places[1 + position];
}

/* Returns false at the end of the input or at malformed bytes. */
bool row_read(struct codec *codec, struct codec_input *in, struct stored_row *stored);

/* Sets every member of `row`. */
void row_decode(const struct row_schema *schema, const struct stored_row *stored, void *row);
