#include "cli/format/characters.h"

#include "profile/base/containers.h"
#include "profile/base/strings.h"

#include <locale.h>
#include <wchar.h>

enum {
    LONGEST_CHARACTER = 4,
    REPLACEMENT_CHARACTER = 0xfffd
};

struct character character_at(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (*bytes < 0x80)
        return (struct character){*bytes, 1, true};
    int length = (int)utf8_character_length(bytes, strnlen(text, LONGEST_CHARACTER));
    if (!length)
        return (struct character){REPLACEMENT_CHARACTER, 1, false};
    uint32_t point = *bytes & 0x7fU >> length;
    for (int i = 1; i < length; i++)
        point = point << 6 | (bytes[i] & 0x3f);
    return (struct character){point, length, true};
}

bool character_is_safe(struct character character)
{
    static const struct {
        uint32_t first, last;
    } unsafe[] = {
        {0, 0x1f},        /* C0 controls */
        {0x7f, 0x9f},     /* delete, and C1 controls */
        {0x61c, 0x61c},   /* the Arabic letter mark */
        {0x200e, 0x200f}, /* direction marks */
        {0x2028, 0x202e}, /* line and paragraph separators, embeddings and overrides */
        {0x2066, 0x2069}, /* isolates */
    };
    for (size_t i = 0; i < COUNT_OF(unsafe) && character.point >= unsafe[i].first; i++) {
        if (character.point <= unsafe[i].last)
            return false;
    }
    return character.is_valid;
}

/* Not setlocale(): names are UTF-8 whatever the user's locale is, and regexes must not change. */
static locale_t unicode_locale(void)
{
    static const char *const names[] = {"C.UTF-8", "en_US.UTF-8", "", "C"};
    static locale_t locale;
    for (size_t i = 0; !locale && i < COUNT_OF(names); i++)
        locale = newlocale(LC_CTYPE_MASK, names[i], (locale_t)0);
    return locale;
}

int character_width(struct character character)
{
    if (character.point < 0x80)
        return 1;
    locale_t before = uselocale(unicode_locale());
    int width = wcwidth((wchar_t)character.point);
    uselocale(before);
    return width < 0 ? 1 : width;
}

int characters_width(const char *text, const char *end)
{
    int width = 0;
    while (end ? text < end : *text != '\0') {
        struct character character = character_at(text);
        width += character_width(character);
        text += character.length;
    }
    return width;
}
