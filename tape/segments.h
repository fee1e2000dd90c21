/* Writes records into the numbered segment files of one tape folder. Not thread-safe. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

struct tape_segments;

/* `first` is the TAPE_PROCESS record that opens every segment. A new segment starts once one has
 * passed `segment_bytes`. Returns NULL if out of memory. */
struct tape_segments *tape_segments_create(const char *folder, const struct tape_record *first,
                                           int64_t segment_bytes);

/* From now on the oldest segments are deleted, so that all of them stay within `bytes`. */
void tape_segments_limit(struct tape_segments *segments, int64_t bytes);

void tape_segments_resize(struct tape_segments *segments, int64_t segment_bytes);

/* After the limit has been lowered, it can take two flushes to get under it: the first ends a
 * segment that is too long now, and the second starts the one that replaces it. */
bool tape_segments_are_over_limit(const struct tape_segments *segments);

/* The number of the segment that is being written. */
uint32_t tape_segments_index(const struct tape_segments *segments);

/* Name fields are ids from tape_intern(). Errors show at the next flush. */
void tape_segments_add(struct tape_segments *segments, const struct tape_record *record);

/* Returns 0, or the negative errno of the first failure, after which nothing more is written. */
int tape_segments_flush(struct tape_segments *segments);

void tape_segments_destroy(struct tape_segments *segments);
