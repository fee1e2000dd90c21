/* Which rank a process is, and how sure that is. docs/reference/ranks.md has the rules. */
#pragma once

#include "tape/records.h"

struct tape_rank {
    int64_t number;     /* -1 if unknown */
    int64_t world_size; /* 0 if unknown */
    int64_t source;     /* enum tape_rank_source */
};

enum {
    TAPE_MAX_RANKS = 1 << 24
};

/* What the launchers' variables say just now. */
struct tape_rank tape_rank_in_environment(void);

/* A rank that became known after the tape began is kept in a small file beside the segments, so
 * that nobody has to read the tape to find it. Writing returns 0 or a negative errno; reading
 * leaves `process` as it is if there is no such file. */
int tape_write_late_rank(const char *tape_folder, struct tape_rank rank);
void tape_read_late_rank(const char *tape_folder, struct tape_process *process);
