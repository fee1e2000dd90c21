#include "cli/commands/suggestion.h"

#include "profile/base/containers.h"

#include <ctype.h>

enum {
    LONGEST_WORD = 40,
    SHORTEST_PREFIX = 2
};

static bool is_alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) || (a == '_' && b == '-') ||
           (a == '-' && b == '_');
}

/* Counts how many characters must be added, dropped, changed or swapped with a neighbour. */
static size_t edits_between(const char *a, const char *b)
{
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0}, rows = strlen(a), columns = strlen(b);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t least = i + j;
            if (i && j)
                least = MIN(edits[i - 1][j - 1] + !is_alike(a[i - 1], b[j - 1]),
                            MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && is_alike(a[i - 1], b[j - 2]) && is_alike(a[i - 2], b[j - 1]))
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t typed = strlen(suggestion->typed), known = strlen(word), common = MIN(typed, known);
    if (MAX(typed, known) > LONGEST_WORD)
        return;
    size_t distance = edits_between(suggestion->typed, word);
    bool is_close = distance <= MAX((typed + 1) / 3, 1) && distance < common;
    bool is_start = typed >= SHORTEST_PREFIX && strncasecmp(suggestion->typed, word, typed) == 0;
    distance += is_close ? 0 : LONGEST_WORD; /* a slip is likelier than a word left unfinished */
    if ((is_close || is_start) && (!suggestion->best || distance < suggestion->distance))
        *suggestion = (struct suggestion){suggestion->typed, word, distance};
}

struct label suggestion_text(const struct suggestion *suggestion, const char *prefix,
                             const char *otherwise)
{
    return suggestion->best ? text_label("; did you mean %s%s?", prefix, suggestion->best)
                            : text_label("%s", otherwise);
}

struct label suggestion_among(const char *typed, const char *const *words, size_t count)
{
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < count; i++)
        suggestion_offer(&suggestion, words[i]);
    return suggestion_text(&suggestion, "", "");
}
