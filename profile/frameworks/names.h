/* Looks up what the frameworks know about a name.
 *
 * A caller asks whether a name has some traits, and gets back those of them that it has. Only the
 * patterns that bear on the question are tried, because kernel names are long and patterns slow.
 * `struct names` remembers the answers for one profile's strings, so asking again is one array
 * index. It starts as `{profile}`, and ends with names_free(). */
#pragma once

#include "profile/frameworks/name_traits.h"
#include "profile/model/profile.h"

struct names {
    const struct profile *profile;
    struct known_name {
        name_traits asked, found;
    } * known; /* by string id */
};

/* For a text that is looked up once. */
name_traits name_text_has(const char *text, name_traits asked);

/* The slow path of name_has(). */
name_traits names_learn(struct names *names, string_id name, name_traits asked);

/* `name` may be any number. One that is no string's id has no traits. */
static inline name_traits name_has(struct names *names, string_id name, name_traits asked)
{
    return IS_INDEX(name, names->known) && !(asked & ~names->known[name].asked)
               ? names->known[name].found & asked
               : names_learn(names, name, asked);
}

void names_free(struct names *names);

/* What a report calls the node with this path: a framework's words for it, or else the path. */
const char *name_of_place(const char *path, bool is_input);

/* The end of the first scope in a path. Some labels have a slash that does not end a scope. */
const char *name_scope_end(const char *path);
