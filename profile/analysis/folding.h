/* Folds the rows of a table that differ only in the numbers of their layers. The rows
 * "Net/layers/0/mlp" to "Net/layers/31/mlp" become one, with a star for the number and "x32" after
 * its name. A layer that stands out from the others keeps its own row.
 *
 * fold_rows() works on an array of any struct that has a path, as a `struct row_kind` describes it.
 * Each analysis applies it to its own rows. docs/reference/commands.md has the rules. */
#pragma once

#include "profile/base/containers.h"
#include "profile/base/strings.h"

#include <stddef.h>

/* How much of the model a table shows. Zeroed, it folds layers and shows every level. */
struct folding {
    bool is_unfolded;
    int64_t depth; /* Paths are cut to this many parts, unless it is 0. */
};

/* This is the user's choice. The command line sets it once, before any table is made. */
extern struct folding chosen_folding;

struct row_kind {
    size_t size, name; /* `name` is the offset of the row's path, a `const char *`. */
    size_t source; /* This is the offset of its stack, another such text, or 0 if it has none. */
    bool names_modules; /* The last part of a path is a module, and not an op. */
    /* Returns the figure that ranks the row, which must not be negative. */
    int64_t (*weight)(const void *row);
    /* Rows whose keys or stacks differ join only under a depth. It may be NULL. */
    int64_t (*key)(const void *row);
    /* `sum` starts as a copy of the heaviest row. */
    void (*add)(void *sum, const void *more);
    int (*compare)(const void *a, const void *b);
};

#define ROW_KIND(type, member) .size = sizeof(struct type), .name = offsetof(struct type, member)
#define ROW_SOURCE(type, member) .source = offsetof(struct type, member)

/* Folds the array in place, and sorts it again. New names go into `names`, which must outlive it.
 */
#define fold_rows(rows, kind, folding, names)                                                      \
    do {                                                                                           \
        size_t left_ = fold_array((rows), arrlen(rows), (kind), (folding), (names));               \
        arrsetlen(rows, left_);                                                                    \
    } while (0)

/* Returns how many rows are left. */
int64_t fold_array(void *rows, int64_t count, const struct row_kind *kind, struct folding folding,
                   struct strings *names);
