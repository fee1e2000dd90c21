/* What the user may have meant by a word that we do not know. */
#ifndef CLI_COMMANDS_SUGGESTION_H
#define CLI_COMMANDS_SUGGESTION_H

#include "cli/format/text.h"

/* Start with only `typed`, and offer each word that would have been right. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* "; did you mean PREFIXword?", or else `otherwise`. */
struct label suggestion_text(const struct suggestion *suggestion, const char *prefix,
                             const char *otherwise);

/* The same from a list, or else "". */
struct label suggestion_among(const char *typed, const char *const *words, size_t count);

#endif
