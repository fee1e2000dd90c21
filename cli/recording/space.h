/* Keeps all of the user's recordings on a volume within a tenth of its free space.
 *
 * Digests and results of processes that have ended are the user's, and are never deleted. What they
 * leave of the tenth is divided equally among the running processes, as their allowances. Tapes
 * that have ended may use whatever those do not need yet, and are deleted oldest first. Every
 * follower on a volume does the same sums, so they need no lock. */
#pragma once

#include "profile/base/map.h"
#include "profile/base/strings.h"

struct space {
    const char *run_folder;
    struct volume *volumes; /* the run folder's, then those of spools (see tape/storage.h) */
    struct running_tape *running;
    /* These cache the first segment that each tape still needs. The key is the id of its digest's
     * path, size and time. */
    struct strings checked_tapes;
    struct map first_needed;
};

/* Adds a tape of the run folder that is being followed. */
void space_add_tape(struct space *space, const char *tape);

/* Removes the tape and its allowance, once its process needs that no more. */
void space_remove_tape(struct space *space, const char *tape);

/* Measures each volume that is due, deletes old segments, and renews the allowances. */
void space_update(struct space *space);

/* Measures and deletes at once, unless measuring is slow. `ended_tape` is one that has its digest
 * and results but no summary yet, or NULL. */
void space_update_now(struct space *space, const char *ended_tape);

/* Returns the bytes that each running process may use on the run folder's volume, or INT64_MAX. */
int64_t space_allowance(const struct space *space);

void space_free(struct space *space);
