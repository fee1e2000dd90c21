/* Aligned tables that fit the window. */
#ifndef CLI_FORMAT_TABLE_H
#define CLI_FORMAT_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The first row is a heading, as is any after an empty row. A table that is too wide for a terminal
 * even with its names shortened is printed in parts, each with some of the columns. */
struct table {
    char ***rows;
    bool ends_with_name; /* the last column is aligned left, and shortened in the middle to fit */
    bool name_is_remark; /* on the column before, also aligned left; goes below it if need be */
    int key_columns;     /* the first so many say which row it is in each part; or else the name */
    uint64_t companions; /* a bit for each column that means nothing without the one before */
    struct table_pass *pass; /* of table_stream() */
};

void table_start_row(struct table *table);

/* Copies the text. */
void table_add(struct table *table, const char *text);

/* For a heading: also keeps its column in one part with the column before. */
void table_add_companion(struct table *table, const char *text);

/* Starts a row and adds each text. */
#define TABLE_ROW(table, ...) table_add_row(table, (const char *[]){__VA_ARGS__, NULL})
void table_add_row(struct table *table, const char *const *texts);

/* Also empties the table. */
void table_print(struct table *table, FILE *out);

/* For a table that is too long to hold. `add_rows` is called to measure it, and for each part. */
void table_stream(struct table *table, FILE *out,
                  void (*add_rows)(struct table *table, const void *subject), const void *subject);

#endif
