/* Aligned tables for the terminal. */
#ifndef CLI_RENDER_TABLE_H
#define CLI_RENDER_TABLE_H

#include <stdbool.h>
#include <stdio.h>

/* The first row is the heading. */
struct table {
    char ***rows;
    bool ends_with_name; /* the last column is aligned left, and shortened in the middle to fit */
};

void table_start_row(struct table *table);

/* Copies the text. */
void table_add(struct table *table, const char *text);

/* Starts a row and adds each text. */
#define TABLE_ROW(table, ...) table_add_row(table, (const char *[]){__VA_ARGS__, NULL})
void table_add_row(struct table *table, const char *const *texts);

/* Also empties the table. */
void table_print(struct table *table, FILE *out);

#endif
