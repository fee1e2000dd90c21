/* What can be told of a tape without reducing it. */
#ifndef PROFILE_INPUTS_TAPE_TAPE_FILES_H
#define PROFILE_INPUTS_TAPE_TAPE_FILES_H

#include "profile/model/profile.h"

/* Reads only the record that opens a tape. Returns false if there is none yet. Its names are 0. */
bool tape_identify(const char *folder, struct tape_process *process);

/* The same, but false for a link to a tape, or one that the user has copied or renamed. */
bool tape_identify_own(const char *folder, struct tape_process *process);

enum tape_extent {
    TAPE_ABSENT, /* deleted, or in another host's spool */
    TAPE_WHOLE,
    TAPE_ROLLED, /* its oldest segments have been deleted */
};

enum tape_extent tape_extent(const char *folder);

/* From when the tape has all of its records; INT64_MAX if it has none. */
int64_t tape_whole_since(const char *folder);

/* The bytes in the segments from `first` up to, but without, `end` or the first that is missing. */
int64_t tape_bytes_between(const char *segments, int64_t first, int64_t end);

/* How the process ended, which only its parent learns. */
void tape_write_wait_status(const char *folder, int wait_status);
bool tape_read_wait_status(const char *folder, struct process *process);

/* Notes that a parent or child of the process is surer of its rank. */
void tape_mark_outranked(const char *folder);

/* Whether it is outranked and has no steps of its own, like a launcher or a DataLoader's worker. */
bool tape_is_helper(const struct profile *profile);

/* Gives a tape's profile the rank that was learnt last. A helper has none. */
void tape_settle_rank(struct profile *profile);

/* Deletes the segments up to and with `last`, of a tape that has ended. The newest becomes a stub,
 * by which the tape can still be identified. Returns the bytes that it could not free. */
int64_t tape_give_back_through(const char *folder, int64_t last);

/* Deletes a tape that has no results, with its spool. Any file of the user's stays, in its folder.
 */
void tape_remove(const char *folder);

#endif
