/* Keeps all of the user's recordings on a volume within a tenth of its free space.
 *
 * Digests and results of processes that have ended are the user's, and are never deleted. What they
 * leave of the tenth is divided equally among the running processes. Tapes that have ended may use
 * whatever those do not need yet, and are deleted oldest first. Every follower on a volume does the
 * same sums, so they need no lock. */
#ifndef CLI_RECORDING_SPACE_H
#define CLI_RECORDING_SPACE_H

#include "profile/base/map.h"
#include "profile/base/strings.h"

#include <stdbool.h>

struct space {
    const char *run_folder;
    struct volume *volumes; /* the run folder's first, then those of spools */
    struct sharer *sharers;
    /* From which segment on a tape is still needed, by the id of its path and its digest's state.
     */
    struct strings checked_tapes;
    struct map first_needed;
};

/* For a tape of the run folder that is being followed. */
void space_add_tape(struct space *space, const char *tape);

/* Once its process is done with its allowance. */
void space_remove_tape(struct space *space, const char *tape);

/* Measures each volume that is due, gives back old tape, and renews the allowances. */
void space_tend(struct space *space);

/* The same without waiting, unless measuring is slow. `ended_tape` is one that has its digest and
 * results but no summary yet, or NULL. */
void space_tend_now(struct space *space, const char *ended_tape);

/* For each running process, on the run folder's volume. INT64_MAX if there is no such limit. */
int64_t space_allowance(const struct space *space);

void space_free(struct space *space);

#endif
