/* The schema of a profile: its tables, the record kind of each, and the column of every member.
 *
 * schema.c declares each table once. Writing, reading, checking and freeing all walk those
 * declarations, for the digest, its checkpoint and the row files alike. A record kind or a position
 * that has been released never changes, and is never used again for something else. */
#pragma once

#include "profile/model/row_codec.h"
#include "profile/model/tables.h"

/* The record kinds that code refers to. The others appear only in schema.c. */
enum digest_kind {
    DIGEST_END = 1,
    DIGEST_DETAIL = 4,     /* starts a kept step, to which the next rows of detail_tables belong */
    DIGEST_CHECKPOINT = 6, /* opens a checkpoint: the size of the digest that it goes with */
    DIGEST_TRUNCATE = 7,   /* in version 1: a table's kind, and how many of its rows still hold */
    DIGEST_NODES = 10,
    DIGEST_STEPS = 11,
    DIGEST_STEP_DEVICES = 12,
    DIGEST_NODE_TOTALS = 14,
    DIGEST_MEMORY = 17,
    DIGEST_SITES = 18,
    DIGEST_SNAPSHOTS = 23,
    DIGEST_HELD_BLOCKS = 24,
    DIGEST_TIME_TOTALS = 30,
    DIGEST_STALLS = 31,
    DIGEST_EXECS = 41,
    DIGEST_CALLS = 42,
};

/* A table belongs to an owner, which is a profile or a detail. */
struct table_schema {
    struct row_schema row;
    size_t offset;  /* of the table in its owner */
    bool is_single; /* the owner has one row in place, and not an array */
};

/* Each list is in the order of writing, and ends with a kind of 0. */
extern const struct table_schema profile_tables[], detail_tables[];

/* Returns NULL if the list has no table of that kind. */
const struct table_schema *schema_find(const struct table_schema *tables, int64_t kind);

/* The rows of one of the profile's tables. */
static inline const struct row_schema *schema_of(enum digest_kind kind)
{
    return &schema_find(profile_tables, kind)->row;
}

/* The rows of a table lie one after another, each with `row.member_count` members. */
struct table_rows {
    int64_t *members;
    int64_t count;
};

struct table_rows schema_rows(const struct table_schema *table, const void *owner);

/* Appends the row to an array, or replaces a single one. */
void schema_add_row(const struct table_schema *table, void *owner, const struct stored_row *stored);

/* Whether each member of `count` rows is in the range of its column. Indexes point into the profile
 * or the detail, which may be NULL for rows that belong to none. */
bool schema_rows_are_sound(const struct row_schema *schema, const void *rows, int64_t count,
                           const struct profile *profile, const struct detail *detail);

/* The same for one row of a profile's table, such as a checkpoint holds. */
static inline bool schema_row_is_sound(enum digest_kind kind, const void *row,
                                       const struct profile *profile)
{
    return schema_rows_are_sound(schema_of(kind), row, 1, profile, NULL);
}

/* Whether all of a profile is sound: every column, and the rules that relate several members. */
bool schema_profile_is_sound(const struct profile *profile);

/* Frees the owner's arrays, and leaves them empty. */
void schema_free_rows(const struct table_schema *tables, void *owner);
