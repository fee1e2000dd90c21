/* Prints lines of text for people. Each is made safe for a terminal, and wrapped to its width. */
#pragma once

#include "cli/format/terminal.h"
#include "profile/base/labels.h"

#include <stdio.h>

/* Replaces what character_is_safe() refuses with "?". */
void text_make_safe(char *text);

/* Prints one line, made safe. On a terminal it is wrapped to the window. */
#define text_line(out, ...) text_styled_line(out, STYLE_PLAIN, __VA_ARGS__)
void text_styled_line(FILE *out, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prints an empty line, and then this one in bold. */
void text_title(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints `prefix` in the style, and then a line that wraps to the right of it. */
void text_item(FILE *out, enum style style, const char *prefix, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
