#include "cli/format/characters.h"

#include "profile/base/containers.h"

#include <utf8proc.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

struct character character_at(const char *text)
{
    if ((uint8_t)*text < 0x80)
        return (struct character){*text, 1, true};
    int32_t point;
    int length = (int)utf8proc_iterate((const uint8_t *)text, -1, &point);
    return length > 0 ? (struct character){point, length, true}
                      : (struct character){REPLACEMENT_CHARACTER, 1, false};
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

int character_width(struct character character)
{
    /* Terminals give a spacing mark, such as a Devanagari vowel sign, a column of its own. */
    int32_t point = (int32_t)character.point;
    if (point < 0x80 || utf8proc_category(point) == UTF8PROC_CATEGORY_MC)
        return 1;
    return utf8proc_charwidth(point);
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
