#include "profile/inputs/kineto/trace_mending.h"

#include "profile/base/containers.h"

#include <stdio.h>

#define BLANKS " \t\r\n"
#define EVENT_KEYS " ph cat name pid tid ts dur args "
/* What C++ and Python print for a number that is none, and Kineto for a value that it lacks. */
#define BARE_WORDS " inf -inf nan -nan Infinity -Infinity NaN N/A "

enum {
    LONGEST_KEY = 80,
    MAX_DEPTH = 16,
    EVENT_DEPTH = 1,
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* Returns the last character before `place` that is not blank, or 0. */
static char last_before(const char *text, const char *place)
{
    while (place > text && place[-1] && strchr(BLANKS, place[-1]))
        place--;
    return place > text ? place[-1] : '\0';
}

static bool is_among(const char *word, size_t length, const char *list)
{
    for (const char *item = list + 1; *item; item += strcspn(item, " ") + 1) {
        if (strcspn(item, " ") == length && memcmp(item, word, length) == 0)
            return true;
    }
    return false;
}

/* Whether a quoted key and its colon start here. Any key will do if `keys` is NULL. */
static bool is_key(const char *text, const char *keys)
{
    if (*text != '"')
        return false;
    size_t length = strcspn(++text, "\"\n");
    return length <= LONGEST_KEY && text[length] == '"' && *skip_blanks(text + length + 1) == ':' &&
           (!keys || is_among(text, length, keys));
}

const char *mending_find_key(const char *from, const char *end, const char *keys)
{
    while ((from = memchr(from, '"', end - from)) && !is_key(from, keys))
        from++;
    return from;
}

const char *mending_find_event(const char *text, const char *from, const char *end)
{
    for (; (from = memchr(from, '{', end - from)); from++) {
        char before = last_before(text, from);
        if ((!before || before == ',' || before == '}') &&
            is_key(skip_blanks(from + 1), EVENT_KEYS))
            break;
    }
    return from;
}

const char *mending_find_end_of_events(const char *text, const char *from, const char *end)
{
    for (; (from = memchr(from, ']', end - from)); from++) {
        char before = last_before(text, from);
        const char *after = skip_blanks(from + 1);
        if ((!before || before == '}') &&
            (after == end || (*after == '}' && skip_blanks(after + 1) == end) ||
             (*after == ',' && is_key(skip_blanks(after + 1), NULL))))
            break;
    }
    return from;
}

enum string_place {
    IN_ARRAY,
    IN_OBJECT,
    AS_NAME, /* an event's name, which can hold Python source with dictionaries */
};

static bool may_follow_string(const char *text, enum string_place place)
{
    text = skip_blanks(text);
    if (place == IN_ARRAY)
        return *text == ',' || *text == ']';
    if (*text == '}')
        return place == IN_OBJECT || !*skip_blanks(text + 1);
    return *text == ',' && is_key(skip_blanks(text + 1), place == AS_NAME ? EVENT_KEYS : NULL);
}

/* Returns the closing quote by JSON's rules, or NULL. */
static const char *end_of_sound_string(const char *text)
{
    for (; *text != '"'; text++) {
        if ((uint8_t)*text < ' ')
            return NULL;
        if (*text != '\\')
            continue;
        text++;
        if (*text == 'u' ? strspn(text + 1, "0123456789abcdefABCDEF") < 4
                         : !*text || !strchr("\"\\/bfnrt", *text))
            return NULL;
    }
    return text;
}

/* Returns the likely closing quote of a string that was not escaped, or NULL. A key within the
 * string may mean that its closing quote is lost, and that it has swallowed a field. In an
 * argument any key could be a field, so there only those within a dictionary's braces are text. */
static const char *end_of_raw_string(const char *text, enum string_place place)
{
    int64_t braces = 0;
    for (; (text = strpbrk(text, "\"{}")); text++) {
        if (*text != '"')
            braces = place == AS_NAME ? 0 : MAX(braces + (*text == '{' ? 1 : -1), 0);
        else if (!braces && may_follow_string(text + 1, place))
            return text;
        else if (!braces && is_key(text, place == AS_NAME ? EVENT_KEYS : NULL))
            return NULL;
    }
    return NULL;
}

/* Returns what follows the string, or NULL. Backslashes become slashes, as in later Kineto. */
static const char *rewrite_string(FILE *out, const char *text, enum string_place place)
{
    const char *end = end_of_sound_string(text + 1);
    if (end && may_follow_string(end + 1, place)) {
        fwrite(text, 1, end + 1 - text, out);
        return end + 1;
    }
    if (!(end = end_of_raw_string(text + 1, place)))
        return NULL;
    fputc('"', out);
    while (++text < end) {
        if (*text == '"' || (uint8_t)*text < ' ')
            fprintf(out, "\\u%04x", *text);
        else
            fputc(*text == '\\' ? '/' : *text, out);
    }
    fputc('"', out);
    return end + 1;
}

/* A word such as `inf` is quoted, so that it reads as a bad number. Returns what follows it; or
 * NULL for a backslash, which shows that a string was ended too early. */
static const char *rewrite_word(FILE *out, const char *text)
{
    size_t length = strcspn(text, BLANKS ",:\"{}[]");
    fprintf(out, is_among(text, length, BARE_WORDS) ? "\"%.*s\"" : "%.*s", (int)length, text);
    return memchr(text, '\\', length) ? NULL : text + length;
}

static bool rewrite(FILE *out, const char *text)
{
    char openers[MAX_DEPTH + 1] = "";
    int depth = 0;
    bool is_name = false;
    for (char last = '\0'; text && *(text = skip_blanks(text));) {
        char next = *text;
        if (next == '"' && openers[depth] == '{' && last != ':') {
            if (!is_key(text, NULL))
                return false;
            is_name = depth == EVENT_DEPTH && is_key(text, " name ");
            text += fwrite(text, 1, strchr(text + 1, '"') + 1 - text, out);
        } else if (next == '"') {
            text = rewrite_string(out, text,
                                  openers[depth] == '[' ? IN_ARRAY
                                  : is_name             ? AS_NAME
                                                        : IN_OBJECT);
        } else if (!strchr(",:{}[]", next)) {
            text = rewrite_word(out, text);
            fputc(' ', out);
        } else {
            if (last == ':' && (next == ',' || next == '}') && depth > EVENT_DEPTH)
                fputs("\"\"", out);
            depth += (next == '{' || next == '[') - (next == '}' || next == ']');
            if (depth < 0 || depth > MAX_DEPTH)
                return false;
            if (next == '{' || next == '[')
                openers[depth] = next;
            fputc(*text++, out);
        }
        last = next;
    }
    return text;
}

char *mending_rewrite_event(const char *text, const char *end)
{
    while (end > text && end[-1] && strchr(BLANKS ",", end[-1]))
        end--;
    /* Zeros are a hole that a crash left in the file, where any number of events may have been. */
    if (memchr(text, '\0', end - text))
        return NULL;
    char *event = must_have(strndup(text, end - text)), *mended;
    size_t size;
    FILE *out = must_have(open_memstream(&mended, &size));
    bool is_clear = rewrite(out, event);
    fclose(out);
    free(event);
    if (is_clear)
        return must_have(mended);
    free(mended);
    return NULL;
}
