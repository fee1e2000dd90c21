/* Reads a tape folder, also while it is being written. */
#ifndef TAPE_READER_H
#define TAPE_READER_H

#include "tape/records.h"

#include <stdbool.h>

struct tape_visitor {
    /* Returns the id that stands for this name in records. The text has no terminator. */
    tape_name (*name)(void *context, const char *text, size_t length);
    /* Records come in each thread's order, and only kinds that this build knows. What could not be
     * read comes as TAPE_LOSS, and damage also as a TAPE_GAP of thread 0, meaning any thread. */
    void (*record)(void *context, const struct tape_record *record);
    void *context;
};

struct tape_reader;

/* Whether the folder has segment files. */
bool tape_is_folder(const char *path);

/* Returns NULL if out of memory. */
struct tape_reader *tape_reader_open(const char *folder, const struct tape_visitor *visitor);

/* Visits one more chunk. Returns 1, 0 if there is none for now, or a negative errno:
 * -EPROTONOSUPPORT for a newer format, which tape_reader_version() then gives. */
int tape_reader_next(struct tape_reader *reader);

uint32_t tape_reader_version(const struct tape_reader *reader);

void tape_reader_close(struct tape_reader *reader);

#endif
