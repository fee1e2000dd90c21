/* Writes a struct, called a row, to a table, CSV or JSON, from a list of columns that describes its
 * members. A list can include other lists, so each output keeps its own order and still shares the
 * list where new figures go.
 *
 * A row may always be NULL, and all its figures are then unknown. An unknown figure is "-" in a
 * table, an empty field in CSV and null in JSON. */
#pragma once

#include "cli/format/csv.h"
#include "cli/format/json.h"
#include "cli/format/table.h"
#include "cli/format/text.h"
#include "profile/base/containers.h"

#include <stddef.h>

/* A member is an int64_t that is unknown if negative, unless its unit says otherwise. */
enum unit {
    UNIT_COUNT,
    UNIT_TIME,
    UNIT_BYTES,
    UNIT_FLOPS,
    UNIT_FLOP_RATE, /* a second */
    UNIT_FRACTION,  /* It counts billionths, and is shown as a share is. */
    UNIT_SHARE,     /* It is divided by the member at `whole`. */
    UNIT_GPU,       /* JSON has its number, and the other forms have a name such as "gpu:0". */
    UNIT_DEVICE,    /* It is like UNIT_GPU, but -1 is the host. */
    UNIT_FLAG,      /* It may also be a bool. Only JSON and CSV can show it. */
    UNIT_TEXT,      /* It is a string or a struct label, and is unknown if NULL or empty. */
    UNIT_SOURCE, /* It is a row's source, for JSON and CSV. JSON gets json_add_source()'s keys. */
    UNIT_GROUP,  /* It is a struct, which the list at `group` describes. */
};

/* A list of columns ends with one that is all zeros. */
struct column {
    const char *key;     /* JSON and CSV leave out a column that has none. */
    const char *heading; /* Tables leave out a column that has none. */
    enum unit unit;
    enum {
        IN_JSON_AND_CSV,
        ONLY_IN_JSON,
        ONLY_IN_CSV,
    } data;                     /* This says where the key is used. It does not affect tables. */
    size_t member, size, whole; /* The macros below fill these in. */
    bool is_always_known;       /* A negative number or an empty text is a value too. */
    bool is_change;             /* Only INT64_MIN is unknown, and a table gives the sign. */
    bool is_optional;           /* A table leaves it out if all its cells are "-". */
    bool is_pointer;            /* A group's member points at its struct, and may be NULL. */
    /* If this is set, the member is an array of the unit, which tables and CSV join with it. */
    const char *separator;

    /* A group with a key is an object in JSON, and in CSV its key goes before its members' keys. */
    const struct column *group; /* NULL is an empty list. */

    /* These change only what a table shows. */
    const char *unknown;                    /* It stands in place of "-". */
    const char *(*prefix)(const void *row); /* It gives such as ">= " for a lower bound. */
    struct label (*text)(const void *row);  /* It gives the whole cell. */
};

#define MEMBER(type, name)                                                                         \
    .member = offsetof(struct type, name), .size = sizeof(((struct type *)0)->name)
#define SHARE(type, name, of) UNIT_SHARE, MEMBER(type, name), .whole = offsetof(struct type, of)
/* A name is a text that may be empty without being unknown. */
#define NAME(type, name) UNIT_TEXT, MEMBER(type, name), .is_always_known = true
#define GROUP(type, name, list) UNIT_GROUP, MEMBER(type, name), .group = (list)
/* This takes in another list that describes the same row. */
#define INCLUDE(list) .unit = UNIT_GROUP, .group = (list)

/* The first two start a row of the table, and the others add to its last row. */
void columns_add_headings(struct table *table, const struct column *columns);
void columns_add_row(struct table *table, const struct column *columns, const void *row);
void columns_add_heading_cells(struct table *table, const struct column *columns);
void columns_add_cells(struct table *table, const struct column *columns, const void *row);

/* These add to the unfinished CSV row or to `object`, so that either can be made of several
 * structs. Each key of a CSV heading gets the prefix. columns_json() returns `object`. */
void columns_csv_heading(struct csv *csv, const char *prefix, const struct column *columns);
void columns_csv(struct csv *csv, const struct column *columns, const void *row);
cJSON *columns_json(cJSON *object, const struct column *columns, const void *row);

/* Gives one column's figure in its base unit: seconds, bytes or a ratio. Returns false if it is
 * unknown. */
bool columns_number(const struct column *column, const void *row, double *number);

/* Prints "heading: figure" on a line of its own for each figure that is known. */
void columns_print_lines(FILE *out, const struct column *columns, const void *row);

/* ROWS() makes this of the first elements of an array, and ALL_ROWS() of all. */
struct rows {
    const void *first;
    int64_t count;
    size_t size;
};

#define ROWS(array, most) ((struct rows){(array), MIN(arrlen(array), (most)), sizeof(*(array))})
#define ALL_ROWS(array) ROWS(array, INT64_MAX)

/* Prints a whole table, whose last column is a name. */
void columns_print_table(FILE *out, const struct column *columns, struct rows rows);

/* Adds an array with an object for each row. */
void columns_json_list(cJSON *object, const char *key, const struct column *columns,
                       struct rows rows);

/* For a chart, this adds an array of all rows' values under each key. It takes only the columns
 * that are IN_JSON_AND_CSV, which must be numbers and not lie behind a pointer. */
void columns_json_series(cJSON *object, const struct column *columns, struct rows rows);
