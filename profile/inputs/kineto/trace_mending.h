/* Searches and repairs the raw text of a trace where it is not JSON, from how Kineto lays it out.
 *
 * Kineto has written names without escaping them, and numbers such as `inf`. These functions may
 * read past `end`, so a zero byte must follow somewhere after it. */
#pragma once

/* These return the first brace in [from, end) that opens an event, or the first bracket that closes
 * the array of events; or NULL. They look back no further than `text`. */
const char *mending_find_event(const char *text, const char *from, const char *end);
const char *mending_find_end_of_events(const char *text, const char *from, const char *end);

/* Returns the opening quote of the first of `keys`, a list such as " ph ts "; or NULL. */
const char *mending_find_key(const char *from, const char *end, const char *keys);

/* Returns the event with its strings escaped and its bare words quoted, which the caller frees; or
 * NULL if the end of a string is in doubt. The result may be broken in other ways. */
char *mending_rewrite_event(const char *text, const char *end);
