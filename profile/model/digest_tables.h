/* Which record kind of a digest holds which part of a profile. */
#ifndef PROFILE_MODEL_DIGEST_TABLES_H
#define PROFILE_MODEL_DIGEST_TABLES_H

#include "profile/model/profile.h"

enum {
    DIGEST_END = 1,
    DIGEST_PROCESS = 2,
    DIGEST_TOTALS = 3,
    DIGEST_DETAIL = 4,
    DIGEST_RECORDING = 5,
    DIGEST_CHECKPOINT = 6, /* opens a checkpoint: the size of the digest that it goes with */
    DIGEST_TRUNCATE = 7,   /* in version 1: a table's kind, and how many of its rows still hold */
    DIGEST_MERGING = 8,
    DIGEST_STEP = 11,
    DIGEST_STEP_DEVICE = 12,
};

/* Of a row. One with more members than a record has fields does not compile. */
#define FIELD_COUNT(row)                                                                           \
    (sizeof(char[sizeof(row) <= sizeof(int64_t[TAPE_MAX_FIELDS]) ? (int)sizeof(row) : -1]) /       \
     sizeof(int64_t))

struct digest_table {
    uint8_t kind;
    size_t offset; /* of the array in its owner */
    size_t field_count;
};

#define TABLE(kind, owner, member)                                                                 \
    {                                                                                              \
        kind, offsetof(struct owner, member), FIELD_COUNT(*((struct owner *)0)->member)            \
    }

/* Only the first is appended to while the job runs. */
static const struct digest_table profile_tables[] = {
    TABLE(10, profile, nodes),
    TABLE(DIGEST_STEP, profile, steps),
    TABLE(DIGEST_STEP_DEVICE, profile, step_devices),
    TABLE(22, profile, non_steps),
    TABLE(13, profile, collectives),
    TABLE(14, profile, node_totals),
    TABLE(15, profile, devices),
    TABLE(16, profile, ops),
    TABLE(17, profile, memory),
    TABLE(18, profile, sites),
    TABLE(23, profile, snapshots),
    TABLE(24, profile, held_blocks),
    TABLE(25, profile, growth),
    TABLE(19, profile, threads),
    TABLE(20, profile, losses),
    TABLE(21, profile, warnings),
    TABLE(26, profile, collective_totals),
    TABLE(27, profile, open_spans),
    TABLE(28, profile, unfinished_launches),
    TABLE(29, profile, kernel_totals),
    TABLE(30, profile, time_totals),
    TABLE(31, profile, stalls),
    TABLE(32, profile, stall_totals),
    TABLE(38, profile, row_blocks),
    TABLE(39, profile, step_bins),
};

/* These belong to the last DIGEST_DETAIL before them. */
static const struct digest_table detail_tables[] = {
    TABLE(40, detail, spans),   TABLE(41, detail, execs),  TABLE(42, detail, calls),
    TABLE(43, detail, work),    TABLE(44, detail, blocks), TABLE(45, detail, holdings),
    TABLE(46, detail, figures), TABLE(47, detail, orders),
};

#undef TABLE

static inline int64_t *digest_rows(const void *owner, const struct digest_table *table)
{
    int64_t *rows;
    memcpy(&rows, (const char *)owner + table->offset, sizeof(rows));
    return rows;
}

#endif
