#include "profile/reduce/steps/step_marker.h"

#include "tape/marker.h"

#include <errno.h>
#include <stddef.h>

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
