/* Who made a tape, and whether that process still runs. */
#pragma once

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

/* Whether Python's multiprocessing has spawned this process. */
bool tape_is_multiprocessing_child(void);

/* 0 if unknown. */
int64_t tape_parent_of(int64_t pid);

/* Equal for processes that share a boot and a pid namespace. */
int64_t tape_pid_space(void);

/* When the process started, in the kernel's ticks; -1 if it has ended. */
int64_t tape_start_ticks(int64_t pid);

/* Whether a signal has stopped the process. A debugger's stop does not count. */
bool tape_is_stopped(int64_t pid);

/* Whether all but `own` threads of this process have ended, the first one included. */
bool tape_has_only_threads(int own);

enum tape_liveness tape_liveness(const struct tape_process *process);

/* Only for a process that is known not to be elsewhere. */
bool tape_is_running(const struct tape_process *process);
