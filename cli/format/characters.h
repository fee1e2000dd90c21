/* Decodes UTF-8 a character at a time, and tells whether each is safe to print and how wide it is.
 * Names come from jobs and files, so they may be invalid or written to mislead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct character {
    uint32_t point; /* U+FFFD if it is not valid */
    int length;     /* in bytes */
    bool is_valid;
};

/* `text` must not be at its end. An invalid byte is a character of its own. */
struct character character_at(const char *text);

/* Returns false if it is invalid, can drive a terminal, or can reorder or break a line. */
bool character_is_safe(struct character character);

/* Returns its columns on a terminal: 2 if it is wide, and 0 if it combines with the one before. */
int character_width(struct character character);

/* Returns the columns of the text up to `end`, or of all of it if `end` is NULL. */
int characters_width(const char *text, const char *end);
