/* The life of a process's recording: its writer thread and its tape folder.
 *
 * Records wait in the rings until some source calls tape_recorder_start(), so a process that has
 * nothing worth recording starts no thread and leaves no file. */
#ifndef TAPE_RECORDER_H
#define TAPE_RECORDER_H

#include <stdbool.h>

struct tape_recorder_hooks {
    /* Fills in the run folder (PATH_MAX bytes), or warns and returns false. */
    bool (*starting)(char *run_folder);
    /* On the writer thread, once the first segment exists. */
    void (*opened)(const char *run_folder);
    const char *step_marker; /* for the process record; or NULL */
};

void tape_recorder_set_hooks(const struct tape_recorder_hooks *given);

/* Cheap after the first call, which creates a thread: never call it under the job's own locks. */
void tape_recorder_start(void);

/* False also in the child of a vfork or a raw clone, which runs no fork handlers. */
bool tape_recorder_is_started(void);

/* Writes what is left and ends the tape, waiting a bounded time for the disk.
 * Returns the tape folder, or NULL if there is no whole tape. */
const char *tape_recorder_finish(void);

/* In the child of a fork: drops the parent's state. Nothing is recorded until the next start. */
void tape_recorder_after_fork(void);

#endif
