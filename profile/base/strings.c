#include "profile/base/strings.h"

#include "profile/base/containers.h"

#include <utf8proc.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* Returns whether all of it fitted. */
static bool copy_as_utf8(char *out, const char *text, size_t length)
{
    const char *full = out + STRING_MAX_LENGTH - 4;
    size_t i = 0;
    while (i < length && out <= full) {
        if ((signed char)text[i] > 0) {
            *out++ = text[i++];
            continue;
        }
        int32_t point;
        ptrdiff_t size =
            utf8proc_iterate((const uint8_t *)text + i, (ptrdiff_t)(length - i), &point);
        /* A zero byte would end the string, so it is replaced like an invalid one. */
        out = point > 0 ? mempcpy(out, text + i, size) : stpcpy(out, REPLACEMENT);
        i += point > 0 ? size : 1;
    }
    *out = '\0';
    return i == length;
}

string_id strings_add(struct strings *strings, const char *text, size_t length)
{
    if (!length)
        return 0;
    if (!strings->scratch) {
        strings->scratch = must_calloc(STRING_MAX_LENGTH + 1, 1);
        sh_new_arena(strings->entries);
    }
    bool is_whole = copy_as_utf8(strings->scratch, text, length);
    ptrdiff_t index = shgeti(strings->entries, strings->scratch);
    if (index >= 0)
        return index + 1;
    strings->cut_count += !is_whole;
    shputs(strings->entries, (struct string_entry){strings->scratch});
    return shlen(strings->entries);
}

string_id strings_add_text(struct strings *strings, const char *text)
{
    return strings_add(strings, text, strlen(text));
}

string_id strings_find(struct strings *strings, const char *text)
{
    if (!strings->scratch)
        return 0;
    copy_as_utf8(strings->scratch, text, strlen(text));
    return shgeti(strings->entries, strings->scratch) + 1;
}

const char *strings_get(const struct strings *strings, string_id id)
{
    return id > 0 && id <= strings_count(strings) ? strings->entries[id - 1].key : "";
}

int64_t strings_count(const struct strings *strings)
{
    return shlen(strings->entries);
}

void strings_free(struct strings *strings)
{
    shfree(strings->entries);
    free(strings->scratch);
    *strings = (struct strings){0};
}
