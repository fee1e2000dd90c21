/* Knows the layout of Kineto's text well enough to find its way through what is not JSON.
 * Every text here is followed by a zero, or by more text. */
#ifndef PROFILE_INPUTS_KINETO_TRACE_MENDING_H
#define PROFILE_INPUTS_KINETO_TRACE_MENDING_H

/* These return the first in [from, end), or NULL. Only from `text` on is looked at. */
const char *mending_find_event(const char *text, const char *from, const char *end);
const char *mending_find_end_of_events(const char *text, const char *from, const char *end);

/* `keys` is a list such as " ph ts ". */
const char *mending_find_key(const char *from, const char *end, const char *keys);

/* The event with its strings escaped and its bare words quoted, which the caller frees; or NULL if
 * the end of a string is in doubt. The result may be broken in other ways. */
char *mending_rewrite_event(const char *text, const char *end);

#endif
