/* Text that belongs to someone else, and need not end in a zero byte. It has the layout of
 * libstdc++'s std::string_view. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct string_view {
    size_t length;
    const char *text;
};

static inline struct string_view view_of(const char *text)
{
    return (struct string_view){strlen(text), text};
}

static inline bool view_starts_with(struct string_view view, const char *start)
{
    return view.length >= strlen(start) && memcmp(view.text, start, strlen(start)) == 0;
}

static inline bool views_are_equal(struct string_view a, struct string_view b)
{
    return a.length == b.length && (!a.length || memcmp(a.text, b.text, a.length) == 0);
}

static inline bool view_is(struct string_view view, const char *text)
{
    return views_are_equal(view, view_of(text));
}

/* What follows the first `part` in it. `text` is NULL if there is none. */
static inline struct string_view view_after(struct string_view view, const char *part)
{
    const char *found = view.length ? memmem(view.text, view.length, part, strlen(part)) : NULL;
    size_t skipped = found ? (size_t)(found - view.text) + strlen(part) : 0;
    return found ? (struct string_view){view.length - skipped, view.text + skipped}
                 : (struct string_view){0, NULL};
}

static inline bool view_has(struct string_view view, const char *part)
{
    return view_after(view, part).text;
}

/* What follows the last `part` in it, or all of it. */
static inline struct string_view view_after_last(struct string_view view, const char *part)
{
    for (struct string_view rest; (rest = view_after(view, part)).text;)
        view = rest;
    return view;
}

/* What precedes the first of these characters, or all of it. */
static inline struct string_view view_until(struct string_view view, const char *characters)
{
    size_t length = 0;
    while (length < view.length && !strchr(characters, view.text[length]))
        length++;
    return (struct string_view){length, view.text};
}
