/* The rows that a long run keeps about the steps that it has merged: how far merging has come,
 * where the original rows are, and histograms of their figures. profile/reduce/rows/merging.h does
 * the merging. */
#pragma once

#include "profile/model/values.h"

enum {
    MOST_GROUP_BITS = 48
};

/* How far merging has come. Rows are merged only within a group of consecutive serials. */
struct merging {
    int64_t until;      /* rows of lower serials may be merged; 0 in a short run */
    int64_t group_bits; /* a group has 1 << group_bits serials */
    int64_t next_file;  /* the number of the next row file */
    int64_t median_ns;  /* the exact one, once the row files have given it; else 0 */
};

/* Rows with consecutive serials, in one chunk of a row file. */
struct row_block {
    int64_t file, offset, size; /* the file's number, and the chunk's place in bytes */
    int64_t first_serial, count;
    int64_t start, until; /* the start of its first row, and of the row after its last */
    int64_t lowest_number, highest_number;
};

enum bin_figure {
    BIN_STEP_TIME = 0,  /* sorted by enum time_quality; `device` is 1 for steps without ops */
    BIN_LOSS = 1,       /* this and the next are by device, and sorted by step_split_class() */
    BIN_CATEGORIES = 2, /* plus a category. Steps without that category are not counted. */
};

/* How many merged steps had about `ns` of a figure. A series is one histogram. */
struct step_bin {
    struct bin_series {
        int64_t figure, sort, device; /* enum bin_figure says what `sort` holds */
    } series;
    int64_t ns, count;
};
