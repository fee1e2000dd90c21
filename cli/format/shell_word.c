#include "cli/format/shell_word.h"

#include "cli/format/characters.h"
#include "profile/base/containers.h"

#include <stdio.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

static bool is_printable(const char *text)
{
    for (; *text; text += character_at(text).length) {
        if (!character_is_safe(character_at(text)))
            return false;
    }
    return true;
}

char *shell_word(const char *text)
{
    if (*text && *text != '=' && !text[strspn(text, PLAIN)]) /* zsh expands =word */
        return must_format("%s", text);
    bool has_escapes = !is_printable(text);
    char *word = must_malloc(4 * strlen(text) + sizeof("$''"));
    char *end = stpcpy(word, has_escapes ? "$'" : "'");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (has_escapes && (*c < ' ' || *c > '~' || *c == '\\' || *c == '\''))
            end += sprintf(end, "\\%03o", *c);
        else if (*c == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = (char)*c;
    }
    stpcpy(end, "'");
    return word;
}
