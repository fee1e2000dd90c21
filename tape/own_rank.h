/* The rank of the recorded process, which may be learnt at any time: a job can make its process
 * group, or set RANK, long after its first op. A surer source replaces a less sure one. */
#pragma once

#include "tape/rank.h"

/* At load, and in the child of a fork: notes what this process was given by its parent. */
void tape_own_rank_reset(bool is_forked);

/* On one of the job's threads only, since the job may be changing its environment. */
void tape_own_rank_read_environment(void);

void tape_own_rank_set_group(int64_t number, int64_t world_size);

/* For any thread. */
struct tape_rank tape_own_rank(void);
