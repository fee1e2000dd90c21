/* UTF-8 from a job, which may be invalid or written to mislead, a character at a time. */
#ifndef CLI_FORMAT_CHARACTERS_H
#define CLI_FORMAT_CHARACTERS_H

#include <stdbool.h>
#include <stdint.h>

struct character {
    uint32_t point; /* U+FFFD if it is not valid */
    int length;     /* in bytes */
    bool is_valid;
};

/* `text` must not be at its end. An invalid byte is a character of its own. */
struct character character_at(const char *text);

/* False if it is invalid, can drive a terminal, or can reorder or break a line. */
bool character_is_safe(struct character character);

/* In a terminal's columns: 2 for a wide one, and 0 for one that combines with the one before. */
int character_width(struct character character);

/* Of the text up to `end`, or with NULL all of it. */
int characters_width(const char *text, const char *end);

#endif
