/* Patterns are a list of regular expressions, each of which must match a whole name. tfprof's are
 * RE2's, which PCRE2 reads and POSIX does not. */
#pragma once

#include "profile/base/error.h"

#include <stdbool.h>

/* A zeroed struct is an empty list. */
struct patterns {
    struct pattern *each;
    bool is_given; /* false for a lone ".*", which is tfprof's way to give no filter */
};

/* Splits the list at its commas, but not at those in brackets or after a backslash. */
int patterns_add(struct patterns *patterns, const char *list, struct error *error);

/* Returns how many of the patterns match any of `count` texts. */
int patterns_matching(const struct patterns *patterns, const char *const *texts, long count);

static inline bool patterns_match(const struct patterns *patterns, const char *text)
{
    return patterns->each && patterns_matching(patterns, &text, 1);
}

void patterns_free(struct patterns *patterns);
