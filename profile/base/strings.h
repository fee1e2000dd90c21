/* A table of interned strings: equal texts get the same id. A zeroed table is empty. Each string in
 * it is valid UTF-8, whatever bytes the job gave. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Ids count up from 1 in order of arrival. 0 is the empty string. */
typedef int64_t string_id;

enum {
    STRING_MAX_LENGTH = 32 << 10
};

struct strings {
    struct string_entry {
        char *key;
    } * entries;
    char *scratch;
    int64_t cut_count; /* how many strings were too long and were cut */
};

/* Invalid bytes become U+FFFD, and text past STRING_MAX_LENGTH is cut. */
string_id strings_add(struct strings *strings, const char *text, size_t length);
string_id strings_add_text(struct strings *strings, const char *text);

/* Returns 0 if the text has not been added. */
string_id strings_find(struct strings *strings, const char *text);

/* The text is valid until strings_free(). An unknown id gives "". */
const char *strings_get(const struct strings *strings, string_id id);

/* The count is also the highest id. */
int64_t strings_count(const struct strings *strings);

void strings_free(struct strings *strings);
