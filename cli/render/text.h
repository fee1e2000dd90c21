/* Figures and names as text for people. Units are decimal, as in tfprof. */
#ifndef CLI_RENDER_TEXT_H
#define CLI_RENDER_TEXT_H

#include "cli/render/terminal.h"

#include <stdint.h>
#include <stdio.h>

/* Returned by value, so that `text_time(ns).text` can be passed straight to printf. */
struct short_text {
    char text[48];
};

struct short_text text_time(int64_t nanoseconds);
/* Exact, with three decimals and no unit. The time is not negative. */
struct short_text text_micros(int64_t nanoseconds);
struct short_text text_bytes(int64_t bytes);
struct short_text text_count(int64_t count);
struct short_text text_large_count(int64_t count);
struct short_text text_percent(int64_t part, int64_t whole);
struct short_text text_device(int64_t device);

struct label {
    char text[1024];
};

/* Cut if it is too long. */
struct label text_label(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "node (file:line)". The file's name is enough to find a line; JSON has the whole path. */
struct label text_place(const char *node, const char *source, const char *note);

/* An array of numbers as "0-3, 7", which ends in "..." once it is past `longest` bytes. The caller
 * frees it. */
char *text_ranges(const int64_t *numbers, size_t longest);

/* Replaces what character_is_safe() refuses with "?". */
void text_make_safe(char *text);

/* Prints one line, made safe. On a terminal it is wrapped to the window. */
void text_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

void text_styled_line(FILE *out, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* After an empty line. */
void text_title(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A line that wraps to the right of its lead, which has the style. */
void text_item(FILE *out, enum style style, const char *lead, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
