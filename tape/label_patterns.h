/* The parts of a label that change from one use to the next. The agent and the reducer both replace
 * them with N, so that "request 7" and "request 8" can share one name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Stands for labels that have nothing in common but their number. */
#define TAPE_OTHER_LABELS "(other labels)"

enum label_folding {
    LABEL_FOLD_COUNTERS, /* hexadecimal ids, UUIDs, and numbers after a word such as "step" */
    LABEL_FOLD_NUMBERS,  /* those, and every other number */
};

struct label_pattern {
    size_t length;
    /* It had an id, or ended in a counter. "step 1: load" may well be the only one of its kind. */
    bool is_one_of_many;
};

/* `out` needs room for `length` bytes, and gets no final zero. */
struct label_pattern label_fold(char *out, const char *text, size_t length,
                                enum label_folding folding);

struct label_number {
    size_t start, length; /* both 0 if there is none */
};

/* The last decimal number that is no part of an id. */
struct label_number label_last_number(const char *text, size_t length);
