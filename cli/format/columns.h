/* The one emitter of figures. An analysis returns a struct, a list of columns describes its
 * members, and these functions write it as a row of a table, of CSV or of JSON. */
#ifndef CLI_FORMAT_COLUMNS_H
#define CLI_FORMAT_COLUMNS_H

#include "cli/format/csv.h"
#include "cli/format/json.h"
#include "cli/format/table.h"
#include "cli/format/text.h"

#include <stddef.h>

/* Members are int64_t, and unknown if negative, unless it says otherwise here. */
enum unit {
    UNIT_COUNT,
    UNIT_TIME,
    UNIT_BYTES,
    UNIT_SHARE,  /* of the member at `whole` */
    UNIT_GPU,    /* a number in JSON, and otherwise such as "gpu:0" */
    UNIT_DEVICE, /* the same, but -1 is the host */
    UNIT_FLAG,
    UNIT_TEXT, /* a const char *, unknown if it is NULL or empty */
};

/* A list of them ends with one of zeros. */
struct column {
    const char *key;     /* in JSON and CSV; NULL if it is only in tables */
    const char *heading; /* NULL if it is in no table */
    enum unit unit;
    size_t member, whole; /* offsets in the row */
    enum {
        IN_JSON_AND_CSV,
        ONLY_IN_JSON,
        ONLY_IN_CSV,
    } data;
    bool is_change; /* only INT64_MIN is unknown, and a table gives the sign */
    /* If set, gives what a table puts before the figure, such as ">= " for a lower bound. */
    const char *(*prefix)(const void *row);
};

#define MEMBER(type, name) .member = offsetof(struct type, name)
#define SHARE(type, name, of)                                                                      \
    UNIT_SHARE, .member = offsetof(struct type, name), .whole = offsetof(struct type, of)

/* In all of these a NULL row has only unknown figures. They add to the row or object in hand, so
 * that one can be made of several structs. */
void columns_add_headings(struct table *table, const struct column *columns);
void columns_add_cells(struct table *table, const struct column *columns, const void *row);

/* Each key gets the prefix. */
void columns_csv_heading(struct csv *csv, const char *prefix, const struct column *columns);
void columns_csv(struct csv *csv, const struct column *columns, const void *row);

/* Returns `object`. */
cJSON *columns_json(cJSON *object, const struct column *columns, const void *row);

/* For thousands of rows: one array of the keys, and one of values for each row. */
void columns_json_keys(cJSON *array, const struct column *columns);
void columns_json_values(cJSON *array, const struct column *columns, const void *row);

#endif
