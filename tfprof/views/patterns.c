#include "tfprof/views/patterns.h"

#include "profile/base/containers.h"

#include <errno.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
};

static size_t length_of_first(const char *list)
{
    size_t length = 0;
    for (int depth = 0; list[length] && (list[length] != ',' || depth > 0); length++) {
        if (list[length] == '\\' && list[length + 1])
            length++;
        else
            depth += (strchr("([{", list[length]) != NULL) - (strchr(")]}", list[length]) != NULL);
    }
    return length;
}

int patterns_add(struct patterns *patterns, const char *list, struct error *error)
{
    patterns->is_given = patterns->each || strcmp(list, ".*") != 0;
    for (size_t length; *list; list += length + (list[length] == ',')) {
        int code;
        PCRE2_SIZE place;
        length = length_of_first(list);
        struct pattern pattern = {.code = pcre2_compile((PCRE2_SPTR)list, length,
                                                        PCRE2_ANCHORED | PCRE2_ENDANCHORED |
                                                            PCRE2_UTF | PCRE2_MATCH_INVALID_UTF,
                                                        &code, &place, NULL)};
        if (!pattern.code) {
            PCRE2_UCHAR cause[200];
            pcre2_get_error_message(code, cause, sizeof(cause));
            return error_set(error, -EINVAL, "\"%.*s\" is no regular expression: %s", (int)length,
                             list, (const char *)cause);
        }
        pattern.match = pcre2_match_data_create(1, NULL);
        arrput(patterns->each, pattern);
    }
    return 0;
}

int patterns_matching(const struct patterns *patterns, const char *const *texts, long count)
{
    int matching = 0;
    array_for_each (pattern, patterns->each) {
        long i = 0;
        while (i < count && pcre2_match(pattern->code, (PCRE2_SPTR)texts[i], PCRE2_ZERO_TERMINATED,
                                        0, 0, pattern->match, NULL) < 0)
            i++;
        matching += i < count;
    }
    return matching;
}

void patterns_free(struct patterns *patterns)
{
    array_for_each (pattern, patterns->each) {
        pcre2_match_data_free(pattern->match);
        pcre2_code_free(pattern->code);
    }
    arrfree(patterns->each);
}
