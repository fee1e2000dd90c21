#include "profile/frameworks/names.h"

#include "profile/frameworks/framework.h"
#include "profile/frameworks/kernel_names.h"

#include <ctype.h>
#include <fnmatch.h>

/* A name keeps only the lowest bit of each of these sets, which are applied in this order. */
static const name_traits exclusive[] = {NAME_NODE_KINDS, NAME_LAUNCH_KINDS, NAME_KERNELS,
                                        NAME_COMMUNICATION_KERNEL | NAME_ACTIVITIES};

/* Adds the traits that could take the place of one that is asked for: the lower ones of its set. */
static name_traits with_rivals(name_traits asked)
{
    for (size_t i = COUNT_OF(exclusive); i-- > 0;) {
        if (asked & exclusive[i])
            asked |= exclusive[i] & UINT64_MAX >> __builtin_clzll(asked & exclusive[i]);
    }
    return asked;
}

static char *demangled_in_lower_case(const char *name)
{
    char *text = kernel_demangled(name);
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

static bool has_any_word(const char *text, const char *words)
{
    char *rest = strdupa(words);
    for (const char *word; (word = strsep(&rest, "|"));) {
        for (const char *at = text; (at = strstr(at, word)); at++) {
            if (at == text || !isalpha((unsigned char)at[-1]))
                return true;
        }
    }
    return false;
}

static bool matches(const char *pattern, const char *text, bool ignores_case)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | (ignores_case ? FNM_CASEFOLD : 0)) == 0;
}

name_traits name_text_has(const char *text, name_traits asked)
{
    name_traits sought = with_rivals(asked), found = 0;
    char *lowered = NULL;
    for (const struct framework *const *framework = frameworks; *framework; framework++) {
        for (const struct name_rule *rule = (*framework)->rules; rule->pattern; rule++) {
            if (!(rule->traits & sought & ~found))
                continue;
            if (rule->match == ANY_WORD && !lowered)
                lowered = demangled_in_lower_case(text);
            if (rule->match == ANY_WORD ? has_any_word(lowered, rule->pattern)
                                        : matches(rule->pattern, text, rule->match == ANY_CASE))
                found |= rule->traits;
        }
    }
    free(lowered);
    for (size_t i = 0; i < COUNT_OF(exclusive); i++) {
        name_traits rivals = found & exclusive[i];
        found ^= rivals & (rivals - 1);
    }
    return found & asked;
}

name_traits names_learn(struct names *names, string_id name, name_traits asked)
{
    const char *text = profile_text(names->profile, name);
    /* Id 0 is the empty string, and stands for every id that has no text. */
    struct known_name *known = array_at(names->known, *text ? name : 0);
    name_traits sought = with_rivals(asked) & ~known->asked;
    known->found |= *text ? name_text_has(text, sought) : 0;
    known->asked |= sought;
    return known->found & asked;
}

void names_free(struct names *names)
{
    arrfree(names->known);
}

const char *name_of_place(const char *path, bool is_input)
{
    for (const struct framework *const *framework = frameworks; *framework; framework++) {
        for (const struct place_name *name = (*framework)->place_names; name && name->pattern;
             name++) {
            if ((is_input || !name->is_only_for_input) && matches(name->pattern, path, false))
                return name->text;
        }
    }
    return path;
}

const char *name_scope_end(const char *path)
{
    int length = 0;
    for (const struct framework *const *framework = frameworks; *framework && !length;
         framework++) {
        if ((*framework)->label_head)
            length = (*framework)->label_head(path);
    }
    return strchrnul(path + length, '/');
}
