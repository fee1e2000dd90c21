/* Reads JSON of any size as a stream of tokens, and checks its grammar.
 *
 * Written here because yajl's lexer took half of an import's time, and cJSON needs the whole file.
 */
#ifndef PROFILE_INPUTS_JSON_LEXER_H
#define PROFILE_INPUTS_JSON_LEXER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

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
};

struct json_lexer {
    /* Of the last token, until the next: escapes are undone, and UTF-8 is not checked. */
    const char *text;
    size_t length;
    const char *fault; /* after JSON_BROKEN */

    gzFile file;
    char *buffer, *next, *end; /* zeros follow the end */
    size_t capacity;
    int64_t buffer_offset;
    bool is_at_end;
    char *closers; /* of the open containers */
    int expecting;
};

/* A byte-order mark is passed over. */
void json_lexer_open(struct json_lexer *lexer, gzFile file);
enum json_token json_lexer_next(struct json_lexer *lexer);

/* In the unpacked file. */
int64_t json_lexer_offset(const struct json_lexer *lexer);

void json_lexer_close(struct json_lexer *lexer);

#endif
