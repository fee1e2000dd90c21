/* What the reducer knows at the end of a step besides the profile, as rows that a checkpoint can
 * store.
 *
 * Each part of the reducer defines the structs of its own kinds, saves them with state_put() and
 * restores them with state_get(). They hold only 64-bit integers and are stored in the order of
 * their members, so they gain members only at the end. A struct of the model within one is stored
 * by its schema instead, and for that its kind must be listed in checkpoint_rows.c. */
#pragma once

#include "profile/base/map.h"
#include "profile/model/profile.h"
#include "profile/model/row_codec.h"

/* These are also their record kinds in a checkpoint. */
enum state_kind {
    STATE_FIRST_KIND = 64,
    STATE_INPUT = STATE_FIRST_KIND,
    STATE_REDUCER = 65,
    STATE_FINDER = 66,
    STATE_OPEN_SPAN = 67,
    STATE_MODULE = 68,
    STATE_GROUP_SEQUENCE = 69,
    STATE_CAPTURE = 70,
    STATE_BLOCK_TABLE = 71, /* the next four belong to the last of these before them */
    STATE_LIVE_BLOCK = 72,
    STATE_TREND = 73,
    STATE_WATCH = 74,
    STATE_WATCHED_BLOCK = 75, /* of the last watch */
    STATE_PHYSICAL = 76,
    STATE_MAPPING = 77,
    STATE_POOL_SIZE = 78,
    STATE_UNION = 79,
    STATE_INTERVAL = 80, /* of the last union */
    STATE_NODE_TOTAL = 81,
    STATE_KEPT_STEPS = 82,
    STATE_OPTIMIZER_GROUP = 83,
    STATE_RECURRING_KEY = 84,
    STATE_UNSEEN_MEMORY = 88,
    STATE_KERNEL_TOTAL = 90,
    STATE_QUEUED_WORK = 91,
    STATE_SYNC_WAIT = 92,
    STATE_LAST_END = 100,
    STATE_MAIN_STREAM = 101,
    STATE_OPEN_PERIOD = 102,
    STATE_SWEPT = 103,
    STATE_PERIOD_TOTAL = 104,
    STATE_STALL = 105,
    STATE_STALL_TOTAL = 106, /* of the last stall */
    STATE_SWEEP_DEVICE = 107,
    STATE_COLLECTOR = 120,
    STATE_GARBAGE = 121,
    STATE_PARAMETER_FREED = 122,
    STATE_CLOSURE = 123,
    STATE_OP_SETS = 124,
    STATE_PHASES = 125, /* of the last block table */
    STATE_CAPTURED_OP = 126,
    STATE_OPS_REASON = 127,
    STATE_OP_AT_SITE = 128,
    STATE_OP_SET_OF_WORK = 129,
    STATE_TENSOR_MAGNITUDE = 130,
};

struct state_row {
    int64_t kind;
    int64_t field[TAPE_MAX_FIELDS]; /* the struct as it lies in memory */
};

/* Returns how `field` is stored for a kind. It fills `columns`, which must outlive the result. */
struct row_schema state_row_schema(uint8_t kind, int64_t columns[TAPE_MAX_FIELDS]);

/* A row of STATE_OPEN_SPAN, which more than one part reads. */
struct saved_span {
    int64_t thread, id;
    string_id name;
    int64_t kind, began;
    string_id domain;
    int64_t is_waiting;
};

/* Returns the record that opens the span again. */
static inline struct tape_record saved_span_record(const struct saved_span *span, int64_t time)
{
    return (struct tape_record){
        TAPE_SPAN_BEGIN, (uint32_t)span->thread, time,
        .span_begin = {span->id, span->name, span->kind, NONE, .domain = span->domain}};
}

/* Adds a row with the first `size` bytes of `members`, which must fit in its fields. */
static inline void state_put_bytes(struct state_row **rows, enum state_kind kind,
                                   const void *members, size_t size)
{
    arrput(*rows, (struct state_row){.kind = kind});
    memcpy(arrlast(*rows).field, members, size);
}

#define state_put(rows, row_kind, row)                                                             \
    do {                                                                                           \
        _Static_assert(sizeof(row) <= TAPE_MAX_FIELDS * sizeof(int64_t), "too many members");      \
        state_put_bytes(rows, row_kind, &(row), sizeof(row));                                      \
    } while (0)

/* Copies the row into `*result` if it is of that kind. */
#define state_get(row, row_kind, result)                                                           \
    ((row)->kind == (row_kind) && memcpy(result, (row)->field, sizeof(*(result))))

static inline void state_put_map(struct state_row **rows, enum state_kind kind,
                                 const struct map *map)
{
    struct map_entry *entries = map_entries(map);
    array_for_each (entry, entries)
        state_put(rows, kind, *entry);
    arrfree(entries);
}

static inline void state_get_map(const struct state_row *row, enum state_kind kind, struct map *map)
{
    if (row->kind == kind)
        map_put(map, row->field[0], row->field[1]);
}
