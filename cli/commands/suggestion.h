/* This finds what the user may have meant by a mistyped word. Start a suggestion with only `typed`,
 * offer it each word that would have been right, and take its text. Of equally close words, the
 * first wins. */
#pragma once

#include "cli/format/text.h"

struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* Returns "; did you mean PREFIXword?", or else `otherwise`. */
struct label suggestion_text(const struct suggestion *suggestion, const char *prefix,
                             const char *otherwise);

/* Offers each of the words, and returns the text, or "" if none is close. */
struct label suggestion_among(const char *typed, const char *const *words, size_t count);
