/* The file systems under a tape: whether they have room, and the node-local spool. Path buffers
 * have PATH_MAX bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether less than `min_free` bytes are left. If that is negative, the floor is a twentieth of the
 * file system, or 2 GiB if that is less. */
bool tape_is_short_of_space(const char *folder, int64_t min_free);

/* 0 if the file is missing. */
int64_t tape_file_size(const char *path);

/* What the user could still write there, or -1 if the file system does not say. */
int64_t tape_free_bytes(const char *folder);

bool tape_is_on_network(const char *folder);

/* Where a run's segments should go, given the user's choice: a folder, "none", or NULL for a local
 * folder if the run's is on a network. Returns NULL for the run folder itself. */
const char *tape_choose_spool(const char *run_folder, const char *choice);

/* Makes a private folder in `spool`, and links the tape folder to it. Returns 0 or a negative
 * errno.
 */
int tape_create_spool(char *path, const char *tape_folder, const char *spool);

/* The folder with a tape's segments. Returns whether that is a spool, which other hosts lack. */
bool tape_find_segments(char *path, const char *tape_folder);

/* Does nothing for a tape that has none. */
void tape_remove_spool(const char *tape_folder);
