/* Gives the width of a terminal, and prints in colour on it. Files, pipes and memory streams get
 * neither colour nor a width. */
#pragma once

#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_COMMAND,
};

/* Returns the width in columns, or 0 if the stream is no terminal. */
int terminal_width(FILE *out);

/* These two print nothing where there is to be no colour. */
void terminal_begin_style(FILE *out, enum style style);
void terminal_end_style(FILE *out, enum style style);

void terminal_print(FILE *out, enum style style, const char *text);
