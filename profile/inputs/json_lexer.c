#include "profile/inputs/json_lexer.h"

#include "profile/base/containers.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum {
    FIRST_CAPACITY = 256 << 10,
    MAX_CAPACITY = 256 << 20,
    PADDING = 8,
    MAX_DEPTH = 1 << 16,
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

/* Keeps what is unread, and makes room for a token that fills the buffer. */
static void refill(struct json_lexer *lexer)
{
    size_t kept = lexer->end - lexer->next;
    lexer->buffer_offset += lexer->next - lexer->buffer;
    memmove(lexer->buffer, lexer->next, kept);
    if (kept == lexer->capacity)
        lexer->buffer = must_realloc(lexer->buffer, (lexer->capacity *= 2) + PADDING);
    int size = gzread(lexer->file, lexer->buffer + kept, lexer->capacity - kept);
    lexer->is_at_end = size <= 0;
    lexer->next = lexer->buffer;
    lexer->end = lexer->buffer + kept + MAX(size, 0);
    memset(lexer->end, 0, PADDING);
}

void json_lexer_open(struct json_lexer *lexer, gzFile file)
{
    *lexer = (struct json_lexer){.file = file, .capacity = FIRST_CAPACITY};
    lexer->next = lexer->end = lexer->buffer = must_malloc(FIRST_CAPACITY + PADDING);
    refill(lexer);
    if (strncmp(lexer->next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        lexer->next += strlen(BYTE_ORDER_MARK);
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

/* The first quote, backslash or control character, eight bytes at a time. */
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
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[trailing] | point >> 6 * trailing);
    while (trailing--)
        *out++ = (char)(0x80 | (point >> 6 * trailing & 0x3f));
    return out;
}

static const char escaped[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";

/* In place; the escapes are sound. Returns the new end. */
static char *undo_escapes(char *out, const char *end)
{
    for (const char *in = out; in < end;) {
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
    return out;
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
    lexer->length = (has_escapes ? undo_escapes(start, at) : at) - start;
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
        if (arrlen(lexer->closers) >= MAX_DEPTH)
            return fail_at(lexer, lexer->next, "nested more than 65536 deep");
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
        if (lexer->end - lexer->next >= MAX_CAPACITY)
            return fail_at(lexer, lexer->next, "a string of over 256 MiB");
        refill(lexer);
    }
    return token;
}

int64_t json_lexer_offset(const struct json_lexer *lexer)
{
    return lexer->buffer_offset + (lexer->next - lexer->buffer);
}

void json_lexer_close(struct json_lexer *lexer)
{
    free(lexer->buffer);
    arrfree(lexer->closers);
}
