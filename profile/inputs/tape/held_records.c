#include "profile/inputs/tape/held_records.h"

#include "profile/base/containers.h"

/* Some kernels run for the whole job. NCCL, too, gives up on a collective after ten minutes. */
#define PATIENCE_NS (600 * INT64_C(1000000000))

struct held_records {
    char *segments;
    struct tape_visitor visitor;
    int64_t resumed_at;
    int64_t now; /* the newest time that the main reader has seen */

    /* By `held_at`: the buffers that the main reader has heard of, less those that are back. A
     * return can be read before its notice, since they come from different threads. */
    struct held_buffers {
        int64_t held_at, count;
    } * buffers;

    struct tape_reader *ahead; /* the second reader; NULL until it is needed */
    /* The second reader fetches the held records after the first position and up to the second. */
    struct tape_position ahead_from, ahead_until;
    int64_t ahead_time;
    bool has_seen_end;
    struct tape_record *found; /* by the second reader, and not yet passed on */
};

static int64_t held_at_of(const struct tape_record *record)
{
    return record->kind == TAPE_WORK            ? record->work.held_at
           : record->kind == TAPE_DRIVER_MEMORY ? record->driver_memory.held_at
           : record->kind == TAPE_HELD_BUFFERS  ? record->held_buffers.held_at
                                                : 0;
}

static void count_buffers(struct held_records *held, const struct tape_held_buffers *change)
{
    struct held_buffers *buffers =
        array_find_or_add(each, held->buffers, each->held_at == change->held_at,
                          (struct held_buffers){.held_at = change->held_at});
    buffers->count += MAX(MIN(change->count, INT32_MAX), -1);
    array_keep_if(each, held->buffers, each->count);
}

/* A notice says that buffers are being held. A negative count says that one has come back. */
static bool is_notice(const struct tape_record *record)
{
    return record->kind == TAPE_HELD_BUFFERS && record->held_buffers.count > 0;
}

static tape_name on_name(void *context, const char *text, size_t length)
{
    const struct tape_visitor *visitor = &((struct held_records *)context)->visitor;
    return visitor->name(visitor->context, text, length);
}

static void on_record_ahead(void *context, const struct tape_record *record)
{
    struct held_records *held = context;
    if (!tape_position_is_after(tape_reader_position(held->ahead), held->ahead_from))
        return;
    held->ahead_time = MAX(held->ahead_time, record->time);
    held->has_seen_end |= record->kind == TAPE_END;
    if (held_at_of(record) <= held->resumed_at || is_notice(record))
        return;
    if (record->kind == TAPE_HELD_BUFFERS)
        count_buffers(held, &record->held_buffers);
    else
        arrput(held->found, *record);
}

struct held_records *held_records_create(const char *segments, const struct tape_visitor *visitor,
                                         int64_t resumed_at)
{
    struct held_records *held = must_calloc(1, sizeof(*held));
    *held = (struct held_records){must_format("%s", segments), *visitor, .resumed_at = resumed_at};
    return held;
}

bool held_records_take(struct held_records *held, const struct tape_reader *reader,
                       const struct tape_record *record)
{
    held->now = MAX(held->now, record->time);
    int64_t held_at = held_at_of(record);
    if (held_at <= 0)
        return record->kind == TAPE_HELD_BUFFERS;
    bool was_fetched = held->ahead && !is_notice(record) &&
                       !tape_position_is_after(tape_reader_position(reader), held->ahead_until);
    if (held_at <= held->resumed_at || was_fetched)
        return true;
    if (record->kind == TAPE_HELD_BUFFERS)
        count_buffers(held, &record->held_buffers);
    return record->kind == TAPE_HELD_BUFFERS;
}

/* A record's launch precedes the notice of its buffer, so from then on the reducer can join it. */
static void pass_on_found(struct held_records *held)
{
    array_for_each (record, held->found) {
        if (held_at_of(record) > held->now)
            continue;
        record->time = held->now;
        record->thread = 0;
        held->visitor.record(held->visitor.context, record);
    }
    array_keep_if(record, held->found, held_at_of(record) > held->now);
}

static bool awaits_buffers(struct held_records *held)
{
    bool awaits = false;
    for (int64_t i = arrlen(held->buffers) - 1; i >= 0; i--) {
        int64_t time = held->buffers[i].count > 0 ? held->ahead_time : 0;
        if (MAX(time, held->now) - held->buffers[i].held_at > PATIENCE_NS)
            arrdel(held->buffers, i);
        else
            awaits |= held->buffers[i].count > 0;
    }
    return awaits;
}

/* Names are restated in each segment, so the second reader can start at the main reader's. */
static void move_ahead_to(struct held_records *held, struct tape_position position)
{
    if (held->ahead && tape_position_is_after(held->ahead_until, position))
        return;
    if (!held->ahead || held->ahead_until.segment != position.segment) {
        tape_reader_close(held->ahead);
        held->ahead = tape_reader_open(held->segments,
                                       &(struct tape_visitor){on_name, on_record_ahead, held});
        if (held->ahead)
            tape_reader_start_at(held->ahead, position.segment);
    }
    held->ahead_from = held->ahead_until = position;
}

/* Waiting must end before the agent deletes the main reader's segment, which would lose steps. */
static bool is_about_to_roll(const struct held_records *held, struct tape_position position)
{
    int64_t first = tape_first_segment(held->segments);
    return first > 0 && position.segment <= first + 1 &&
           held->ahead_until.segment > position.segment;
}

bool held_records_fetch(struct held_records *held, const struct tape_reader *reader)
{
    struct tape_position position = tape_reader_position(reader);
    bool awaits = awaits_buffers(held);
    if (awaits)
        move_ahead_to(held, position);
    while (awaits && held->ahead && tape_reader_next(held->ahead) > 0) {
        if (tape_position_is_after(tape_reader_position(held->ahead), held->ahead_until))
            held->ahead_until = tape_reader_position(held->ahead);
        awaits = awaits_buffers(held);
    }
    pass_on_found(held);
    if (awaits && (held->has_seen_end || is_about_to_roll(held, position)))
        arrfree(held->buffers);
    return !awaits || !held->buffers;
}

void held_records_free(struct held_records *held)
{
    if (!held)
        return;
    tape_reader_close(held->ahead);
    arrfree(held->buffers);
    arrfree(held->found);
    free(held->segments);
    free(held);
}
