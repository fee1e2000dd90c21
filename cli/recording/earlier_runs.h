/* Makes way in a run folder for a new run, by moving the last one into a subfolder. */
#ifndef CLI_RECORDING_EARLIER_RUNS_H
#define CLI_RECORDING_EARLIER_RUNS_H

#include "tape/records.h"

#define EARLIER_RUN_PREFIX "earlier-"

/* Moves what an earlier run left that had the newcomer's rank, or without a rank was in this
 * container or host. NULL is the job that this process is about to start. Returns the subfolder,
 * for the caller to free, or NULL if there was nothing. */
char *earlier_run_set_aside(const char *run_folder, const struct tape_process *newcomer);

#endif
