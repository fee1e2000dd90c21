/* Changes a number, a word or a line, so that text mostly stays well formed. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pick.h"

#include <ctype.h>
#include <stdio.h>

struct piece {
    size_t at, length;
};

static bool is_in_number(int c)
{
    return isdigit(c);
}

static bool is_in_word(int c)
{
    return isalnum(c) || c == '_';
}

static bool is_in_line(int c)
{
    return c != '\n';
}

/* The first run of such bytes that reaches past a random place. It is empty if there is none. */
static struct piece find(const uint8_t *data, size_t size, bool (*belongs)(int), uint64_t *seed)
{
    size_t start = pick(seed, (int64_t)size);
    while (start < size && !belongs(data[start]))
        start++;
    size_t end = start;
    while (start && belongs(data[start - 1]))
        start--;
    while (end < size && belongs(data[end]))
        end++;
    return (struct piece){start, end - start};
}

static size_t change_number(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static const char *const tails[] = {".5", ".0000000001", "e18", "e-400", "e400", "000000"};
    struct piece number = find(data, size, is_in_number, seed);
    char text[48];
    snprintf(text, sizeof(text), "%.*s", (int)number.length, (const char *)data + number.at);
    int length = snprintf(text, sizeof(text), "%lld%s",
                          (long long)awkward_number(strtoll(text, NULL, 10), seed),
                          pick(seed, 8) ? "" : tails[pick(seed, COUNT_OF(tails))]);
    return replace(data, size, room, number.at, number.length, text, length);
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static bool (*const kinds[])(int) = {is_in_number, is_in_word, is_in_line};
    bool (*belongs)(int) = kinds[pick(seed, COUNT_OF(kinds))];
    struct piece to = find(data, size, belongs, seed), from = find(data, size, belongs, seed);
    switch (pick(seed, 8)) {
    case 0:
        return replace(data, size, room, to.at, to.length, "", 0);
    case 1: /* with the byte that ends it */
        return replace(data, size, room, to.at, 0, data + from.at,
                       MIN(from.length + 1, size - from.at));
    case 2:
    case 3:
        return replace(data, size, room, to.at, to.length, data + from.at, from.length);
    case 4:
        return LLVMFuzzerMutate(data, size, room);
    default:
        return change_number(data, size, room, seed);
    }
}
