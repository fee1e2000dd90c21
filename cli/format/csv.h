/* One table as RFC 4180 has it, with exact numbers and whole names. */
#ifndef CLI_FORMAT_CSV_H
#define CLI_FORMAT_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct csv {
    FILE *out;
    bool is_in_row;
};

/* Made safe as for a terminal. What a spreadsheet would take for a formula gets a leading '. */
void csv_text(struct csv *csv, const char *text);

#define CSV_TEXTS(csv, ...) csv_texts(csv, (const char *[]){__VA_ARGS__, NULL})
void csv_texts(struct csv *csv, const char *const *texts);

void csv_integer(struct csv *csv, int64_t value);

/* Empty for a negative number. */
void csv_if_known(struct csv *csv, int64_t value);

#define CSV_IF_KNOWN(csv, ...)                                                                     \
    csv_each_if_known(csv, (const int64_t[]){__VA_ARGS__},                                         \
                      sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
void csv_each_if_known(struct csv *csv, const int64_t *values, size_t count);

/* As "gpu:0". */
void csv_device(struct csv *csv, int64_t device);

void csv_flag(struct csv *csv, bool value);
void csv_end_row(struct csv *csv);

#endif
