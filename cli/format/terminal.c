#include "cli/format/terminal.h"

#include "tape/wrapping.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int terminal_width(FILE *out)
{
    return tape_terminal_width(fileno(out));
}

static bool shows(FILE *out, enum style style)
{
    const char *refusal = getenv("NO_COLOR"), *kind = getenv("TERM");
    return style != STYLE_PLAIN && !(refusal && *refusal) && kind && *kind &&
           strcmp(kind, "dumb") != 0 && isatty(fileno(out));
}

void terminal_begin_style(FILE *out, enum style style)
{
    static const char *const codes[] = {[STYLE_STRONG] = "1",
                                        [STYLE_GOOD] = "32",
                                        [STYLE_WARNING] = "33",
                                        [STYLE_BAD] = "1;31",
                                        [STYLE_COMMAND] = "36"};
    if (shows(out, style))
        fprintf(out, "\033[%sm", codes[style]);
}

void terminal_end_style(FILE *out, enum style style)
{
    if (shows(out, style))
        fputs("\033[0m", out);
}

void terminal_print(FILE *out, enum style style, const char *text)
{
    terminal_begin_style(out, style);
    fputs(text, out);
    terminal_end_style(out, style);
}
