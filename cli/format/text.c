#include "cli/format/text.h"

#include "cli/format/characters.h"
#include "cli/format/fitting.h"

#include <stdarg.h>
#include <string.h>

enum {
    LONGEST_LINE = 8192,
    HANGING_INDENT = 2
};

void text_make_safe(char *text)
{
    char *out = text;
    while (*text) {
        struct character character = character_at(text);
        bool is_safe = character_is_safe(character);
        for (int i = 0; i < (is_safe ? character.length : 1); i++)
            *out++ = (char)(is_safe ? text[i] : '?');
        text += character.length;
    }
    *out = '\0';
}

static __attribute__((format(printf, 4, 0))) void
print_line(FILE *out, enum style style, int column, const char *format, va_list arguments)
{
    char line[LONGEST_LINE];
    vsnprintf(line, sizeof(line), format, arguments);
    text_make_safe(line);
    terminal_begin_style(out, style);
    fit_wrapped(out, line, column, column ? column : (int)strspn(line, " ") + HANGING_INDENT,
                terminal_width(out));
    terminal_end_style(out, style);
    fputc('\n', out);
}

void text_styled_line(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(out, style, 0, format, arguments);
    va_end(arguments);
}

void text_title(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputc('\n', out);
    print_line(out, STYLE_STRONG, 0, format, arguments);
    va_end(arguments);
}

void text_item(FILE *out, enum style style, const char *prefix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    terminal_print(out, style, prefix);
    print_line(out, STYLE_PLAIN, characters_width(prefix, NULL), format, arguments);
    va_end(arguments);
}
