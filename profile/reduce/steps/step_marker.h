/* The user's own rule for steps: a POSIX extended regular expression for the names of spans. */
#ifndef PROFILE_REDUCE_STEPS_STEP_MARKER_H
#define PROFILE_REDUCE_STEPS_STEP_MARKER_H

#include "profile/base/error.h"
#include "profile/model/profile.h"

#include <regex.h>

struct step_marker {
    bool is_compiled;
    regex_t expression;
    uint8_t *verdicts; /* by string id */
};

/* Returns 0, or -EINVAL and what is wrong with the pattern. */
int step_marker_check(const char *pattern, struct error *error);

/* A bad pattern matches nothing. */
void step_marker_init(struct step_marker *marker, const char *pattern);
void step_marker_free(struct step_marker *marker);

bool step_marker_matches(struct step_marker *marker, const struct profile *profile,
                         const struct tape_span_begin *span);

/* For a label whose span has a name that it shares with others. */
bool step_marker_matches_text(const struct step_marker *marker,
                              const struct tape_label_text *label);

#endif
