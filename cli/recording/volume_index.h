/* The index lets the recordings on a volume find each other. It is a hidden folder on the volume,
 * one for each user, with a link to each run folder that has a tape or a spool there.
 *
 * It lies in /var/tmp or /tmp if the volume has them, and otherwise as near the volume's top as the
 * user may write, where other hosts and containers find it too. A link is named by a hash of its
 * target. Once nothing records into the run folder, the name also has the bytes that it holds. */
#pragma once

#include <stdint.h>

struct volume_index {
    char *folder;     /* NULL if there can be none */
    char *own_target; /* for the link to our run folder */
    uint64_t own_hash;
};

struct indexed_run {
    uint64_t hash;
    int64_t bytes; /* NONE while it may grow */
};

/* `place` is a folder on the volume. */
struct volume_index volume_index_open(const char *place, const char *run_folder);
void volume_index_close(struct volume_index *index);

/* Returns an array. A run folder whose job has started again is listed only as growing. */
struct indexed_run *volume_index_list(const struct volume_index *index);

/* Returns the run folder for the caller to free. If that is gone, drops the link and returns
 * NULL. */
char *volume_index_follow(const struct volume_index *index, struct indexed_run run);

/* These create our link and rename a listed one, for `bytes` or NONE. A run with no bytes on the
 * volume, such as one whose spool has been removed, has no link. */
void volume_index_add_own(const struct volume_index *index, int64_t bytes);
void volume_index_update(const struct volume_index *index, struct indexed_run run, int64_t bytes);
