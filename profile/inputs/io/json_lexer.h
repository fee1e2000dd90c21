/* Reads JSON of any size as a stream of tokens, and checks its grammar. Open a lexer, call
 * json_lexer_next() until it gives a token that ends the stream, and close it. Only the current
 * token needs to be in memory.
 *
 * It is written here because yajl's lexer took half of an import's time, and cJSON needs the whole
 * file. */
#pragma once

#include "profile/inputs/io/input_stream.h"

#include <stdbool.h>
#include <stdint.h>

/* This format takes a path, a position that counts from 1, and a cause. */
#define JSON_FAULT_FORMAT "%s: broken JSON near byte %lld: %s"

enum json_token {
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_CLOSE,
    JSON_KEY,
    JSON_STRING,
    JSON_NUMBER,
    JSON_LITERAL,
    /* The rest end the stream. A failure to read looks like the end of the file. */
    JSON_END,
    JSON_CUT_SHORT,
    JSON_BROKEN,
    JSON_TOO_DEEP,
    JSON_TOO_LONG, /* INPUT_MAX_GAP has passed since `gap_start` */
};

struct json_lexer {
    /* The last token's text is valid until the next. Escapes are undone, and UTF-8 is not
     * checked. */
    const char *text;
    size_t length;
    const char *fault; /* after JSON_BROKEN */

    /* The caller may point this into the buffer, to keep the text from there on in it. */
    char *kept;
    int64_t gap_start; /* the caller moves it on whenever it has found something */

    struct input_stream *stream;
    char *buffer, *next, *end; /* zeros follow the end */
    size_t capacity;
    int64_t buffer_offset;
    bool is_at_end;
    char *closers; /* of the open containers */
    char *unescaped;
    int expecting;
};

void json_lexer_open(struct json_lexer *lexer, struct input_stream *stream);
void json_lexer_open_text(struct json_lexer *lexer, const char *text);
enum json_token json_lexer_next(struct json_lexer *lexer);

/* Returns the offset of the next byte, counted after decompression and conversion to UTF-8. */
static inline int64_t json_lexer_offset(const struct json_lexer *lexer)
{
    return lexer->buffer_offset + (lexer->next - lexer->buffer);
}

/* Adds to the buffer, which may move. Returns false at the end of the stream or of the gap. */
bool json_lexer_read_more(struct json_lexer *lexer);

/* After a fault, goes on at an item of the container that is open at `depth`, or at its end. */
void json_lexer_resume(struct json_lexer *lexer, const char *place, int64_t depth);

void json_lexer_close(struct json_lexer *lexer);
