#include "profile/inputs/tape/overdue.h"

#include "profile/base/containers.h"
#include "profile/base/map.h"

/* Some kernels run for the whole job. NCCL, too, gives up on a collective after ten minutes. */
#define PATIENCE_NS (600 * INT64_C(1000000000))

struct overdue {
    char *segments;
    struct tape_visitor visitor;
    int64_t resumed_at;
    int64_t now; /* the newest time that the main reader has seen */

    /* By `held_at`: the buffers that the main reader has heard of, less those that are back. A
     * return can be read before its notice, since they come from different threads. */
    struct held {
        int64_t held_at, count;
    } * held;

    struct tape_reader *scout; /* NULL until it is needed */
    /* The overdue records after the first of these, and up to the second, are the scout's. */
    struct tape_position scouted_after, scouted_until;
    int64_t scout_time;
    bool has_seen_end;
    struct tape_record *found; /* and not yet passed on */
};

static bool is_after(struct tape_position a, struct tape_position b)
{
    return a.segment != b.segment ? a.segment > b.segment : a.offset > b.offset;
}

static int64_t held_at_of(const struct tape_record *record)
{
    return record->kind == TAPE_WORK            ? record->work.held_at
           : record->kind == TAPE_DRIVER_MEMORY ? record->driver_memory.held_at
           : record->kind == TAPE_HELD_BUFFERS  ? record->held_buffers.held_at
                                                : 0;
}

static void count_buffers(struct overdue *overdue, const struct tape_held_buffers *change)
{
    int64_t index = 0;
    while (index < arrlen(overdue->held) && overdue->held[index].held_at != change->held_at)
        index++;
    if (index == arrlen(overdue->held))
        arrput(overdue->held, (struct held){.held_at = change->held_at});
    overdue->held[index].count += MAX(MIN(change->count, INT32_MAX), -1);
    if (!overdue->held[index].count)
        arrdel(overdue->held, index);
}

static bool is_notice(const struct tape_record *record)
{
    return record->kind == TAPE_HELD_BUFFERS && record->held_buffers.count > 0;
}

static tape_name on_name(void *context, const char *text, size_t length)
{
    const struct tape_visitor *visitor = &((struct overdue *)context)->visitor;
    return visitor->name(visitor->context, text, length);
}

static void on_scouted(void *context, const struct tape_record *record)
{
    struct overdue *overdue = context;
    if (!is_after(tape_reader_position(overdue->scout), overdue->scouted_after))
        return;
    overdue->scout_time = MAX(overdue->scout_time, record->time);
    overdue->has_seen_end |= record->kind == TAPE_END;
    if (held_at_of(record) <= overdue->resumed_at || is_notice(record))
        return;
    if (record->kind == TAPE_HELD_BUFFERS)
        count_buffers(overdue, &record->held_buffers);
    else
        arrput(overdue->found, *record);
}

struct overdue *overdue_create(const char *segments, const struct tape_visitor *visitor,
                               int64_t resumed_at)
{
    struct overdue *overdue = must_calloc(1, sizeof(*overdue));
    *overdue = (struct overdue){must_format("%s", segments), *visitor, .resumed_at = resumed_at};
    return overdue;
}

bool overdue_takes(struct overdue *overdue, const struct tape_reader *reader,
                   const struct tape_record *record)
{
    overdue->now = MAX(overdue->now, record->time);
    int64_t held_at = held_at_of(record);
    if (held_at <= 0)
        return record->kind == TAPE_HELD_BUFFERS;
    bool is_scouted = overdue->scout && !is_notice(record) &&
                      !is_after(tape_reader_position(reader), overdue->scouted_until);
    if (held_at <= overdue->resumed_at || is_scouted)
        return true;
    if (record->kind == TAPE_HELD_BUFFERS)
        count_buffers(overdue, &record->held_buffers);
    return record->kind == TAPE_HELD_BUFFERS;
}

/* A record's launch precedes the notice of its buffer, so from then on the reducer can join it. */
static void pass_on_found(struct overdue *overdue)
{
    int64_t kept = 0;
    array_for_each (record, overdue->found) {
        if (held_at_of(record) > overdue->now) {
            overdue->found[kept++] = *record;
            continue;
        }
        record->time = overdue->now;
        record->thread = 0;
        overdue->visitor.record(overdue->visitor.context, record);
    }
    if (overdue->found)
        arrsetlen(overdue->found, kept);
}

static bool awaits_buffers(struct overdue *overdue)
{
    bool awaits = false;
    for (int64_t i = arrlen(overdue->held) - 1; i >= 0; i--) {
        int64_t time = overdue->held[i].count > 0 ? overdue->scout_time : 0;
        if (MAX(time, overdue->now) - overdue->held[i].held_at > PATIENCE_NS)
            arrdel(overdue->held, i);
        else
            awaits |= overdue->held[i].count > 0;
    }
    return awaits;
}

/* Names are restated in each segment, so the scout can start at the main reader's. */
static void bring_scout_to(struct overdue *overdue, struct tape_position position)
{
    if (overdue->scout && is_after(overdue->scouted_until, position))
        return;
    if (!overdue->scout || overdue->scouted_until.segment != position.segment) {
        tape_reader_close(overdue->scout);
        overdue->scout = tape_reader_open(overdue->segments,
                                          &(struct tape_visitor){on_name, on_scouted, overdue});
        if (overdue->scout)
            tape_reader_start_at(overdue->scout, position.segment);
    }
    overdue->scouted_after = overdue->scouted_until = position;
}

/* The agent deletes the oldest segments, and losing whole steps would be worse. */
static bool is_about_to_roll(const struct overdue *overdue, struct tape_position position)
{
    int64_t first = tape_first_segment(overdue->segments);
    return first > 0 && position.segment <= first + 1 &&
           overdue->scouted_until.segment > position.segment;
}

bool overdue_fetch(struct overdue *overdue, const struct tape_reader *reader)
{
    struct tape_position position = tape_reader_position(reader);
    bool awaits = awaits_buffers(overdue);
    if (awaits)
        bring_scout_to(overdue, position);
    while (awaits && overdue->scout && tape_reader_next(overdue->scout) > 0) {
        if (is_after(tape_reader_position(overdue->scout), overdue->scouted_until))
            overdue->scouted_until = tape_reader_position(overdue->scout);
        awaits = awaits_buffers(overdue);
    }
    pass_on_found(overdue);
    if (awaits && (overdue->has_seen_end || is_about_to_roll(overdue, position)))
        arrfree(overdue->held);
    return !awaits || !overdue->held;
}

void overdue_free(struct overdue *overdue)
{
    if (!overdue)
        return;
    tape_reader_close(overdue->scout);
    arrfree(overdue->held);
    arrfree(overdue->found);
    free(overdue->segments);
    free(overdue);
}
