/* The follower reduces this host's tapes in a run folder while they grow, so that results are ready
 * soon after a process ends, however long it ran. It also keeps the recordings within their disk
 * space, and their live figures current.
 *
 * Initialise it, poll it while tapes may still appear, and finish it. A lock picks one follower for
 * each host and folder; the others do nothing until they get it. */
#pragma once

#include "cli/recording/live.h"
#include "cli/recording/run_report.h"
#include "cli/recording/space.h"
#include "profile/inputs/tape/tape_input.h"

enum {
    FOLLOWER_POLL_MS = 20
};

struct follower {
    const char *run_folder;
    int lock;            /* a descriptor, or -1 */
    struct strings seen; /* the tapes that need no second look */
    int64_t next_search; /* when to look for new tapes */
    struct member {
        char *folder;
        struct tape_process process; /* with the rank as last seen */
        bool is_outranked;           /* see tape_mark_outranked() */
        char *summary;               /* NULL until the tape is finished */
    } * members;                     /* all tapes that it has opened */
    struct open_tape {
        struct tape_input *input;
        int64_t member;
    } * open;              /* the members that it still reads */
    const char **finished; /* the other members' folders, in order of finishing */
    int64_t *set_aside;    /* the ranks whose earlier runs have been moved away */
    struct run_report report;
    struct space space;
    struct live live;
};

/* This also lowers this process's priority. */
void follower_init(struct follower *follower, const char *run_folder);

/* Takes the lock if it is free, reads what is new, and writes the results of processes that have
 * ended. Returns whether this follower has tapes that are still growing. */
bool follower_poll(struct follower *follower);

/* Polls until no tape is left to follow, and frees the follower. */
void follower_finish(struct follower *follower);
