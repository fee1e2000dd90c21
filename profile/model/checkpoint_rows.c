#include "profile/model/checkpoint_rows.h"

#include "profile/model/schema.h"

/* This struct has no table of its own. */
static const struct host_stretch host_stretch_columns = {.part = COLUMN(COLUMN_NUMBER, 0, 0),
                                                         .node = COLUMN(COLUMN_NUMBER, 1, 0),
                                                         .source = COLUMN(COLUMN_STRING, 2, 0)};
static const struct row_schema host_stretch_schema = ROW_SCHEMA(0, host_stretch_columns);
_Static_assert(sizeof(struct host_stretch) == sizeof(int64_t[3]), "give the new member a column");

/* The kinds of row that contain a struct of the model. */
static const struct embedding {
    enum state_kind kind;
    enum digest_kind table; /* whose rows are that struct, or 0 for a host_stretch */
    int first;              /* how many members of the reducer's own come before it */
    int room;               /* the positions that it had when the kind was released */
} embeddings[] = {
    {STATE_NODE_TOTAL, DIGEST_NODE_TOTALS, 0, 15},
    {STATE_KERNEL_TOTAL, DIGEST_NODE_TOTALS, 0, 15},
    {STATE_PERIOD_TOTAL, DIGEST_TIME_TOTALS, 0, 15},
    {STATE_STALL_TOTAL, DIGEST_TIME_TOTALS, 0, 15},
    {STATE_STALL, DIGEST_STALLS, 0, 9},
    {STATE_BLOCK_TABLE, DIGEST_MEMORY, 10, 11},
    {STATE_WATCH, DIGEST_SNAPSHOTS, 1, 10},
    {STATE_WATCHED_BLOCK, DIGEST_HELD_BLOCKS, 0, 9},
    {STATE_QUEUED_WORK, 0, 8, 3},
    {STATE_SYNC_WAIT, 0, 7, 3},
};

/* The members after the struct keep their positions, and those that it has gained since go to a
 * continuation. */
static void embed(const struct embedding *embedding, int64_t columns[TAPE_MAX_FIELDS])
{
    const struct row_schema *inner =
        embedding->table ? schema_of(embedding->table) : &host_stretch_schema;
    for (int i = 0; embedding->first + i < TAPE_MAX_FIELDS; i++) {
        int position = embedding->first + embedding->room + i - inner->member_count;
        if (i < inner->member_count) {
            position = (int)column_position(inner->columns[i]);
            position += position < embedding->room ? embedding->first : TAPE_MAX_FIELDS;
        }
        columns[embedding->first + i] =
            COLUMN(COLUMN_NUMBER, position < ROW_MAX_FIELDS ? position : -1, 0);
    }
}

struct row_schema state_row_schema(uint8_t kind, int64_t columns[TAPE_MAX_FIELDS])
{
    for (int i = 0; i < TAPE_MAX_FIELDS; i++)
        columns[i] = COLUMN(COLUMN_NUMBER, i, 0);
    for (size_t i = 0; i < COUNT_OF(embeddings); i++) {
        if (embeddings[i].kind == kind)
            embed(&embeddings[i], columns);
    }
    return (struct row_schema){kind, TAPE_MAX_FIELDS, columns};
}
