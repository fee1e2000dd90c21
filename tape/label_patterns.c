#include "tape/label_patterns.h"

#include <string.h>

enum {
    SHORTEST_HEX_WORD = 6,
    SHORTEST_ID = 8,
    SHORTEST_ID_IN_A_WORD = 12,
};

enum part_kind {
    PART_TEXT,
    PART_NUMBER,
    PART_HEX_WORD, /* may be an id, but also a name such as "bf16add" */
    PART_ID,
};

struct part {
    enum part_kind kind;
    size_t length;
};

/* Those of <ctype.h> go by the job's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static bool is_letter(char c)
{
    return lower(c) >= 'a' && lower(c) <= 'z';
}

static bool is_hex(char c)
{
    return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'f');
}

static size_t uuid_length(const char *text, size_t room)
{
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; form[i]; i++) {
        if (i == room || (form[i] == '-' ? text[i] != '-' : !is_hex(text[i])))
            return 0;
    }
    return strlen(form);
}

/* Whether the hexadecimal digits from `at` to the end of their word are one value. */
static struct part hex_part(const char *text, size_t at, size_t length)
{
    bool starts_word = !at || !(is_letter(text[at - 1]) || is_digit(text[at - 1]));
    bool has_prefix = starts_word && length - at > 2 && text[at] == '0' && text[at + 1] == 'x';
    size_t start = has_prefix ? at + 2 : at, end = start, digits = 0;
    for (; end < length && is_hex(text[end]); end++)
        digits += is_digit(text[end]);
    size_t count = end - start;
    bool is_hexadecimal = (has_prefix || digits < count) && !(end < length && is_letter(text[end]));
    if (is_hexadecimal && digits >= 2 &&
        count >= (starts_word ? SHORTEST_ID : SHORTEST_ID_IN_A_WORD))
        return (struct part){PART_ID, end - at};
    if (is_hexadecimal && starts_word &&
        count >= (has_prefix ? 1
                  : digits   ? SHORTEST_HEX_WORD
                             : SHORTEST_ID))
        return (struct part){PART_HEX_WORD, end - at};
    return (struct part){PART_TEXT, 0};
}

static struct part part_at(const char *text, size_t at, size_t length)
{
    size_t uuid = uuid_length(text + at, length - at);
    if (uuid)
        return (struct part){PART_ID, uuid};
    struct part hex = at && is_hex(text[at - 1]) ? (struct part){0} : hex_part(text, at, length);
    if (hex.length)
        return hex;
    size_t end = at;
    while (end < length && is_digit(text[end]))
        end++;
    return end > at ? (struct part){PART_NUMBER, end - at} : (struct part){PART_TEXT, 1};
}

static bool follows_counting_word(const char *text, size_t at)
{
    static const char *const words[] = {"step",       "iter",  "iteration", "batch",
                                        "microbatch", "epoch", "request",   "req"};
    at -= at && text[at - 1] == ' ';
    at -= at && text[at - 1] && strchr(" _#:=-", text[at - 1]);
    size_t start = at;
    while (start && is_letter(text[start - 1]))
        start--;
    for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
        size_t same = 0;
        while (start + same < at && lower(text[start + same]) == words[i][same])
            same++;
        if (start + same == at && !words[i][same])
            return true;
    }
    return false;
}

struct label_pattern label_fold(char *out, const char *text, size_t length,
                                enum label_folding folding)
{
    struct label_pattern pattern = {0};
    for (size_t at = 0; at < length;) {
        struct part part = part_at(text, at, length);
        bool is_counter = part.kind != PART_TEXT && follows_counting_word(text, at);
        pattern.is_one_of_many |=
            part.kind == PART_ID || (is_counter && at + part.length == length);
        if (part.kind == PART_ID || is_counter ||
            (part.kind != PART_TEXT && folding == LABEL_FOLD_NUMBERS)) {
            out[pattern.length++] = 'N';
        } else {
            memcpy(out + pattern.length, text + at, part.length);
            pattern.length += part.length;
        }
        at += part.length;
    }
    return pattern;
}

struct label_number label_last_number(const char *text, size_t length)
{
    struct label_number last = {0};
    for (size_t at = 0; at < length;) {
        struct part part = part_at(text, at, length);
        if (part.kind == PART_NUMBER)
            last = (struct label_number){at, part.length};
        at += part.length;
    }
    return last;
}
