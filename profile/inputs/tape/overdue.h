/* Fetches device records that CUPTI held back for long, from further on in the tape.
 *
 * One kernel can run for minutes while other streams finish millions. Its record, and the others in
 * its buffer, then lie far behind their launches, and the reducer cannot keep all steps between
 * open. The agent says when a buffer has been held for five seconds. At that place a second reader
 * goes ahead, and the records that it finds are passed on as if they had come there. */
#ifndef PROFILE_INPUTS_TAPE_OVERDUE_H
#define PROFILE_INPUTS_TAPE_OVERDUE_H

#include "tape/reader.h"

struct overdue;

/* `visitor` gets the names and the fetched records. What was held before `resumed_at` is taken to
 * be in the checkpoint that the reading goes on from. */
struct overdue *overdue_create(const char *segments, const struct tape_visitor *visitor,
                               int64_t resumed_at);

/* For each record of the main reader. Returns true for one that must not be passed on. */
bool overdue_takes(struct overdue *overdue, const struct tape_reader *reader,
                   const struct tape_record *record);

/* Before each chunk of the main reader. Returns false if a buffer is still held, and it is worth
 * waiting for the tape to grow. Reading on without it is allowed, but may make its records late. */
bool overdue_fetch(struct overdue *overdue, const struct tape_reader *reader);

void overdue_free(struct overdue *overdue);

#endif
