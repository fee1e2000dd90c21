/* This finds the marks of memory records in a job's output, whatever else that holds. A reader
 * opens the text, and then for each record finds its mark, parses from `next`, and takes what it
 * has parsed. The text is read in pieces, so its size is no limit. */
#ifndef TFPROF_READERS_MEMORY_LOG_TEXT_H
#define TFPROF_READERS_MEMORY_LOG_TEXT_H

#include "profile/inputs/io/input_stream.h"

#define MEMORY_LOG_MARK "__LOG_MEMORY__"

struct memory_log_text {
    char *next, *end; /* what is unread; a zero follows it */
    bool is_at_end;   /* the stream has no more than that */
    struct input_stream *stream;

    struct progress progress;
    char *buffer;
    int64_t buffer_offset, lines_before_buffer;
    int64_t gap_start; /* the offset of the last record's end */
};

void memory_log_text_open(struct memory_log_text *text, const char *path, struct progress progress);

/* Moves to just after the next mark. Returns false at the end, or after INPUT_MAX_GAP. */
bool memory_log_text_find(struct memory_log_text *text);

/* Returns the time stamp on that mark's line in nanoseconds, or 0 if none is finer than seconds. */
int64_t memory_log_text_time(const struct memory_log_text *text);

/* Moves past the record that follows the mark. */
void memory_log_text_take(struct memory_log_text *text, size_t length);

int64_t memory_log_text_line(const struct memory_log_text *text);

void memory_log_text_close(struct memory_log_text *text);

#endif
