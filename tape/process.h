/* Who made a tape, and whether that process still runs. */
#ifndef TAPE_PROCESS_H
#define TAPE_PROCESS_H

#include "tape/records.h"

#include <stdbool.h>

enum {
    TAPE_HOST_NAME_SIZE = 65,
    TAPE_THREAD_NAME_SIZE = 17
};

enum tape_liveness {
    TAPE_RUNNING,
    TAPE_GONE,
    TAPE_ELSEWHERE
};

/* The result is safe as part of a file name. */
void tape_host_name(char name[TAPE_HOST_NAME_SIZE]);

/* Of a thread of this process; empty if it has ended. */
void tape_thread_name(char name[TAPE_THREAD_NAME_SIZE], uint32_t thread);

/* The rank that torchrun, Slurm or MPI gave this process, or -1. */
int64_t tape_rank(void);

/* How many ranks the same launcher says there are, or 0. */
int64_t tape_world_size(void);

/* Equal for processes that share a boot and a pid namespace. */
int64_t tape_pid_space(void);

/* When the process started, in the kernel's ticks; -1 if it has ended. */
int64_t tape_start_ticks(int64_t pid);

/* Whether all but `own` threads of this process have ended, the first one included. */
bool tape_has_only_threads(int own);

enum tape_liveness tape_liveness(const struct tape_process *process);

#endif
