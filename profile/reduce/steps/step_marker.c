#include "profile/reduce/steps/step_marker.h"

#include "profile/frameworks/name_traits.h"
#include "tape/marker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    NOT_TRIED,
    MATCHES,
    DIFFERS
};

int step_marker_check(const char *pattern, struct error *error)
{
    regex_t expression;
    int problem = tape_compile_marker(&expression, pattern);
    if (!problem) {
        regfree(&expression);
        return 0;
    }
    char reason[128];
    regerror(problem, NULL, reason, sizeof(reason));
    return error_set(error, -EINVAL, "the step marker \"%s\" is not a regular expression: %s",
                     pattern, reason);
}

void step_marker_init(struct step_marker *marker, const char *pattern)
{
    marker->is_compiled = tape_compile_marker(&marker->expression, pattern) == 0;
}

void step_marker_free(struct step_marker *marker)
{
    if (marker->is_compiled)
        regfree(&marker->expression);
    arrfree(marker->verdicts);
}

static bool matches(const struct step_marker *marker, const char *name)
{
    return regexec(&marker->expression, name, 0, NULL, 0) == 0;
}

bool step_marker_matches(struct step_marker *marker, const struct profile *profile,
                         const struct tape_span_begin *span)
{
    if (!marker->is_compiled)
        return false;
    if (span->kind == TAPE_SPAN_STEP) {
        char name[48];
        snprintf(name, sizeof(name), PROFILER_STEP_PREFIX "%" PRId64, span->sequence);
        return matches(marker, name);
    }
    uint8_t *verdict = array_at(marker->verdicts, span->name);
    if (*verdict == NOT_TRIED)
        *verdict = matches(marker, profile_text(profile, span->name)) ? MATCHES : DIFFERS;
    return *verdict == MATCHES;
}

bool step_marker_matches_text(const struct step_marker *marker, const struct tape_label_text *label)
{
    char text[sizeof(label->text) + 1] = "";
    memcpy(text, label->text, sizeof(label->text));
    return marker->is_compiled && matches(marker, text);
}
