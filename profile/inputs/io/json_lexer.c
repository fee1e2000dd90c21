#include "profile/inputs/io/json_lexer.h"

#include "profile/base/containers.h"
#include "profile/inputs/io/input_limits.h"

#include <utf8proc.h>

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum {
    FIRST_CAPACITY = 256 << 10,
    PADDING = 8,
    NEEDS_MORE = -1, /* instead of a token: it runs into the end of the buffer */
};

enum expecting {
    VALUE,
    FIRST_VALUE, /* or the end of the array */
    KEY,
    FIRST_KEY,
    COLON,
    SEPARATOR,
};

bool json_lexer_read_more(struct json_lexer *lexer)
{
    if (lexer->is_at_end ||
        lexer->buffer_offset + (lexer->end - lexer->buffer) - lexer->gap_start >= INPUT_MAX_GAP)
        return false;
    char *first = lexer->kept ? lexer->kept : lexer->next;
    size_t size = lexer->end - first, behind = lexer->next - first;
    lexer->buffer_offset += first - lexer->buffer;
    memmove(lexer->buffer, first, size);
    /* An unfinished token is read again from its start, so the room for it must double. */
    if (size > lexer->capacity / 2) {
        lexer->capacity = MIN(2 * lexer->capacity, (size_t)INPUT_MAX_GAP + FIRST_CAPACITY);
        lexer->buffer = must_realloc(lexer->buffer, lexer->capacity + PADDING);
    }
    size_t got = input_stream_read(lexer->stream, lexer->buffer + size, lexer->capacity - size);
    lexer->is_at_end = !got;
    lexer->kept = lexer->kept ? lexer->buffer : NULL;
    lexer->next = lexer->buffer + behind;
    lexer->end = lexer->buffer + size + got;
    memset(lexer->end, 0, PADDING);
    return true;
}

void json_lexer_open(struct json_lexer *lexer, struct input_stream *stream)
{
    *lexer = (struct json_lexer){.stream = stream, .capacity = FIRST_CAPACITY};
    lexer->next = lexer->end = lexer->buffer = must_malloc(FIRST_CAPACITY + PADDING);
    json_lexer_read_more(lexer);
}

void json_lexer_open_text(struct json_lexer *lexer, const char *text)
{
    *lexer = (struct json_lexer){.capacity = strlen(text), .is_at_end = true};
    lexer->next = lexer->buffer = must_calloc(lexer->capacity + PADDING, 1);
    lexer->end = mempcpy(lexer->buffer, text, lexer->capacity);
}

/* Nothing is known to be wrong at the end of the buffer. */
static int fail_at(struct json_lexer *lexer, char *place, const char *fault)
{
    if (place == lexer->end)
        return NEEDS_MORE;
    lexer->next = place;
    lexer->fault = fault;
    return JSON_BROKEN;
}

/* Finds the first quote, backslash or control character, eight bytes at a time. */
static char *find_special(char *text)
{
    for (;; text += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, text, sizeof(word));
        uint64_t found = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        if ((found &= ~word & EACH_BYTE(0x80)))
            return text + __builtin_ctzll(found) / 8;
    }
}

static uint32_t read_hex(const char *digits)
{
    return strtoul((char[]){digits[0], digits[1], digits[2], digits[3], 0}, NULL, 16);
}

/* `*in` is at the digits of a \u, and moves past those of both halves of a pair. */
static char *put_code_point(char *out, const char **in)
{
    uint32_t point = read_hex(*in);
    *in += 4;
    if (point >> 10 == 0xd800 >> 10 && (*in)[0] == '\\' && (*in)[1] == 'u' &&
        read_hex(*in + 2) >> 10 == 0xdc00 >> 10) {
        point = 0x10000 + ((point & 0x3ff) << 10 | (read_hex(*in + 2) & 0x3ff));
        *in += 6;
    } else if (point >> 11 == 0xd800 >> 11) {
        point = 0xfffd;
    }
    return out + utf8proc_encode_char((int32_t)point, (uint8_t *)out);
}

static const char escaped[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";

/* Unescapes the last string, whose escapes are sound. It makes a copy, since the text may be read
 * again. */
static void undo_escapes(struct json_lexer *lexer)
{
    char *out = lexer->unescaped = must_realloc(lexer->unescaped, lexer->length);
    for (const char *in = lexer->text, *end = in + lexer->length; in < end;) {
        if (*in != '\\') {
            *out++ = *in++;
        } else if (in[1] == 'u') {
            in += 2;
            out = put_code_point(out, &in);
        } else {
            *out++ = meant[strchr(escaped, in[1]) - escaped];
            in += 2;
        }
    }
    lexer->text = lexer->unescaped;
    lexer->length = out - lexer->unescaped;
}

static int read_string(struct json_lexer *lexer, enum json_token token)
{
    char *start = lexer->next + 1, *at = start;
    bool has_escapes = false;
    while (*(at = find_special(at)) != '"') {
        if (*at != '\\')
            return fail_at(lexer, at, "a control character in a string");
        has_escapes = true;
        size_t digits = *++at == 'u' ? strspn(at + 1, "0123456789abcdefABCDEF") : 0;
        if (*at == 'u' ? digits < 4 : !*at || !strchr(escaped, *at))
            return fail_at(lexer, at + (*at == 'u') + digits, "an unknown escape in a string");
        at++;
    }
    lexer->next = at + 1;
    lexer->text = start;
    lexer->length = at - start;
    if (has_escapes)
        undo_escapes(lexer);
    return token;
}

static bool skip_digits(char **at)
{
    const char *start = *at;
    while ((unsigned)(**at - '0') < 10)
        ++*at;
    return *at > start;
}

static int read_number(struct json_lexer *lexer)
{
    char *at = lexer->next + (*lexer->next == '-');
    bool is_sound = true;
    if (*at == '0')
        at++;
    else
        is_sound = skip_digits(&at);
    if (is_sound && *at == '.') {
        at++;
        is_sound = skip_digits(&at);
    }
    if (is_sound && (*at == 'e' || *at == 'E')) {
        at += 1 + (at[1] == '+' || at[1] == '-');
        is_sound = skip_digits(&at);
    }
    if (!is_sound || (at == lexer->end && !lexer->is_at_end))
        return fail_at(lexer, at, "a value was expected");
    lexer->text = lexer->next;
    lexer->length = at - lexer->next;
    lexer->next = at;
    return JSON_NUMBER;
}

static int read_literal(struct json_lexer *lexer, const char *word)
{
    char *at = lexer->next;
    for (; *word; word++, at++) {
        if (*at != *word)
            return fail_at(lexer, at, "a value was expected");
    }
    lexer->next = at;
    return JSON_LITERAL;
}

static int read_value(struct json_lexer *lexer)
{
    char first = *lexer->next;
    if (first == '{' || first == '[') {
        if (arrlen(lexer->closers) >= INPUT_MAX_JSON_DEPTH)
            return JSON_TOO_DEEP;
        lexer->next++;
        arrput(lexer->closers, first == '{' ? '}' : ']');
        lexer->expecting = first == '{' ? FIRST_KEY : FIRST_VALUE;
        return first == '{' ? JSON_OBJECT : JSON_ARRAY;
    }
    int token = first == '"'   ? read_string(lexer, JSON_STRING)
                : first == 't' ? read_literal(lexer, "true")
                : first == 'f' ? read_literal(lexer, "false")
                : first == 'n' ? read_literal(lexer, "null")
                               : read_number(lexer);
    lexer->expecting = token == NEEDS_MORE ? lexer->expecting : SEPARATOR;
    return token;
}

static int read_key(struct json_lexer *lexer)
{
    int token = *lexer->next == '"' ? read_string(lexer, JSON_KEY)
                                    : fail_at(lexer, lexer->next, "a key was expected");
    lexer->expecting = token == NEEDS_MORE ? lexer->expecting : COLON;
    return token;
}

static int close_container(struct json_lexer *lexer)
{
    lexer->next++;
    (void)arrpop(lexer->closers);
    lexer->expecting = SEPARATOR;
    return JSON_CLOSE;
}

static int read_token(struct json_lexer *lexer)
{
    for (;; lexer->next++) {
        char next = *lexer->next;
        if (next == ' ' || next == '\n' || next == '\r' || next == '\t')
            continue;
        switch (lexer->expecting) {
        case COLON:
            if (next != ':')
                return fail_at(lexer, lexer->next, "a colon was expected");
            lexer->expecting = VALUE;
            break;
        case SEPARATOR:
            if (!arrlen(lexer->closers))
                return fail_at(lexer, lexer->next, "more follows the end");
            if (next == arrlast(lexer->closers))
                return close_container(lexer);
            if (next != ',')
                return fail_at(lexer, lexer->next, "a comma or a closing bracket was expected");
            lexer->expecting = arrlast(lexer->closers) == '}' ? KEY : VALUE;
            break;
        case FIRST_KEY:
        case KEY:
            return next == '}' && lexer->expecting == FIRST_KEY ? close_container(lexer)
                                                                : read_key(lexer);
        default:
            return next == ']' && lexer->expecting == FIRST_VALUE ? close_container(lexer)
                                                                  : read_value(lexer);
        }
    }
}

enum json_token json_lexer_next(struct json_lexer *lexer)
{
    int token;
    while ((token = read_token(lexer)) == NEEDS_MORE) {
        if (lexer->is_at_end)
            return lexer->expecting == SEPARATOR && !arrlen(lexer->closers) ? JSON_END
                                                                            : JSON_CUT_SHORT;
        if (!json_lexer_read_more(lexer))
            return JSON_TOO_LONG;
    }
    return token;
}

void json_lexer_resume(struct json_lexer *lexer, const char *place, int64_t depth)
{
    lexer->next = lexer->buffer + (place - lexer->buffer);
    lexer->kept = NULL;
    arrsetlen(lexer->closers, (size_t)depth);
    lexer->expecting = arrlast(lexer->closers) == '}' ? FIRST_KEY : FIRST_VALUE;
}

void json_lexer_close(struct json_lexer *lexer)
{
    free(lexer->buffer);
    free(lexer->unescaped);
    arrfree(lexer->closers);
}
