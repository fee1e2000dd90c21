/* Fetches device records that CUPTI held back for long, from further on in the tape.
 *
 * One kernel can run for minutes while other streams finish millions. Its record, and the others in
 * its buffer, then lie far behind their launches, and the reducer cannot keep all steps between
 * open. The agent says when a buffer has been held for five seconds. At that place a second reader
 * goes ahead, and the records that it finds are passed on as if they had come there. */
#pragma once

#include "tape/reader.h"

struct held_records;

/* `visitor` gets the names and the fetched records. `resumed_at` is the time of the checkpoint that
 * the reading starts from, or 0. Records that were held before it are in that checkpoint. */
struct held_records *held_records_create(const char *segments, const struct tape_visitor *visitor,
                                         int64_t resumed_at);

/* Call this for each record of the main reader. It returns true if the caller must drop the record,
 * because it was fetched earlier or is only about held buffers. */
bool held_records_take(struct held_records *held, const struct tape_reader *reader,
                       const struct tape_record *record);

/* Call this before each chunk of the main reader. It returns false if a buffer is still held, and
 * it is worth waiting for the tape to grow. Reading on is allowed, but may make that buffer's
 * records late. */
bool held_records_fetch(struct held_records *held, const struct tape_reader *reader);

void held_records_free(struct held_records *held);
