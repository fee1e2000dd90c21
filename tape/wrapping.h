/* Wraps the summary that ends a run to the width of a terminal. The agent does this inside the job,
 * so nothing here allocates, or needs a locale or tables of Unicode. */
#pragma once

#include <stddef.h>

/* A line that starts like this is a command. It is never broken, so that it can be copied. */
#define TAPE_NEXT_COMMAND "Next: "

/* Returns the end of what has to stay on one line: a word, a number with its unit, a `command`, or
 * the [--option VALUE] of a usage line. */
const char *tape_end_of_word(const char *word);

/* Returns the columns of the terminal that `fd` is open on, or 0 if it is no terminal. */
int tape_terminal_width(int fd);

/* Breaks the lines of `text` at spaces and indents what follows. With a width of 0 it breaks
 * nothing. `out` gets as much as fits in `size` bytes with a terminator, and may be NULL if `size`
 * is 0. Returns the rows that the text fills, or more if it has characters of unknown width. */
int tape_wrap(const char *text, int width, char *out, size_t size);
