/* Works on a tape folder without reducing it: identifies its process, tells how much of the tape is
 * left, reads and writes the small files beside the segments, and deletes segments. */
#pragma once

#include "profile/model/profile.h"

/* Reads only the record that opens a tape, without its strings. Returns false if there is none. */
bool tape_identify(const char *folder, struct tape_process *process);

/* Does the same, but returns false for a link to a tape, or one that was copied or renamed. */
bool tape_identify_own(const char *folder, struct tape_process *process);

enum tape_extent {
    TAPE_ABSENT, /* deleted, or in another host's spool */
    TAPE_WHOLE,
    TAPE_ROLLED, /* its oldest segments have been deleted */
};

enum tape_extent tape_extent(const char *folder);

/* Returns the time from which the tape has all of its records, or INT64_MAX if it has none. */
int64_t tape_whole_since(const char *folder);

/* Adds up the sizes of the segments from `first`, and stops before `end` or a missing one. */
int64_t tape_bytes_between(const char *segments, int64_t first, int64_t end);

/* These store and load how the process ended, which only its parent learns. */
void tape_write_wait_status(const char *folder, int wait_status);
bool tape_read_wait_status(const char *folder, struct process *process);

/* Marks the process as outranked: its parent or child got its rank from a more reliable source (see
 * enum tape_rank_source), so this one's rank may only be inherited. */
void tape_mark_outranked(const char *folder);

/* A helper is outranked and has no steps of its own, like a launcher or a DataLoader's worker. */
bool tape_is_helper(const struct profile *profile);

/* Gives a tape's profile the rank that was learnt last. A helper has none. */
void tape_settle_rank(struct profile *profile);

/* Deletes the segments up to and with `last`, of a tape that has ended. The newest becomes a stub,
 * by which the tape can still be identified. Returns the bytes that it could not free. */
int64_t tape_delete_through(const char *folder, int64_t last);

/* Deletes a tape that has no results, with its spool. A file of the user's keeps the folder. */
void tape_remove(const char *folder);
