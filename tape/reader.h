/* Reads a tape folder, also while it is being written. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

/* The cause of a TAPE_LOSS. */
#define TAPE_MISSING_SEGMENTS "missing_segments"

struct tape_visitor {
    /* Returns the id that stands for this name in records. The text has no terminator. */
    tape_name (*name)(void *context, const char *text, size_t length);
    /* Records come in each thread's order, and only kinds that this build knows. What could not be
     * read comes as TAPE_LOSS, and damage also as a TAPE_GAP of thread 0, meaning any thread. */
    void (*record)(void *context, const struct tape_record *record);
    void *context;
};

struct tape_reader;

/* The number of the folder's oldest segment, or -1 if it has none. */
int64_t tape_first_segment(const char *folder);

/* The lowest segment number above `after`, or -1. */
int64_t tape_segment_after(const char *folder, int64_t after);

/* Returns NULL if out of memory. */
struct tape_reader *tape_reader_open(const char *folder, const struct tape_visitor *visitor);

/* Before the first read: passes over the segments before this one, and does not miss them. */
void tape_reader_start_at(struct tape_reader *reader, int64_t segment);

/* The chunk being visited, or else the last one. It only grows, and is the same for every reader.
 */
struct tape_position {
    int64_t segment, offset;
};

static inline bool tape_position_is_after(struct tape_position a, struct tape_position b)
{
    return a.segment != b.segment ? a.segment > b.segment : a.offset > b.offset;
}

struct tape_position tape_reader_position(const struct tape_reader *reader);

/* Visits one more chunk. Returns 1, 0 if there is none for now, or a negative errno:
 * -EPROTONOSUPPORT for a newer format, which tape_reader_version() then gives; -EBADMSG if nothing
 * in its segments is like a tape. */
int tape_reader_next(struct tape_reader *reader);

uint32_t tape_reader_version(const struct tape_reader *reader);

void tape_reader_close(struct tape_reader *reader);
