/* The row files of a tape: each step's, evaluation's and save's own row, from before it was merged.
 *
 * Rows are written in blocks of about a thousand, which profile.row_blocks lists, and are read one
 * block at a time. The oldest file is deleted when they outgrow their share of --max-size. A block
 * that is gone or damaged is no error, since the merged rows still have its totals. */
#pragma once

#include "profile/model/profile.h"

/* New blocks go to a temporary file until the process that holds the digest's lock calls this. It
 * moves them into the tape's folder, and deletes the files there that the profile does not list. */
void row_files_adopt(struct profile *profile);

/* A reader that will list no old rows calls this. New blocks are then not written at all. */
void row_files_forgo(struct profile *profile);

/* Adds `count` rows with consecutive serials. One more must follow, whose start ends the block. */
void row_files_add(struct profile *profile, const struct step *const *rows, int64_t count);

/* Deletes the oldest files, after the size limit has been lowered. */
void row_files_trim(struct profile *profile);

/* Forgets every block, and deletes the files if they have been adopted. */
void row_files_clear(struct profile *profile);

enum row_parts {
    ROWS_ALONE, /* is faster, and gives each row a `device_count` of 0 */
    ROWS_WITH_DEVICES,
};

/* Returns the rows of a block, valid until another block is read; or NULL if they are gone. */
const struct step *row_files_read(const struct profile *profile, const struct row_block *block,
                                  enum row_parts parts);

/* Keeps the files open, so that what can be read now stays readable while a follower deletes. */
void row_files_hold(const struct profile *profile);
void row_files_release(const struct profile *profile);
