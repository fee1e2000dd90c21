/* Chooses what to print so that it fits on one screen.
 *
 * A screen is a list of parts, each of some lines. They are printed in the order in which they were
 * added, but get their rows in the order of their importance. Lines are printed unwrapped, and
 * counted as tape_wrap() would break them. Start with a zeroed `struct screen`. */
#pragma once

#include <stdio.h>

enum {
    SCREEN_COLUMNS = 80,
    /* Of a terminal's 24, the last is for the shell's prompt. */
    SCREEN_ROWS = 23,
    /* As `most_rows`, this says that the part is printed whole or not at all. */
    SCREEN_UNCUT = 0,
};

struct screen {
    struct screen_part **parts;
};

/* Returns the stream to print the new part to, which screen_finish() closes. Parts with a lower
 * `turn` get their rows first. One that needs more than `most_rows`, or than are left, is cut and
 * ends with "...". */
FILE *screen_add(struct screen *screen, int turn, int most_rows);

/* Prints what fits in `rows`, and frees the parts. */
void screen_finish(struct screen *screen, FILE *out, int rows);
