/* Makes way in a run folder for a new run, by moving the last one into a subfolder. */
#pragma once

#include "tape/records.h"

#define EARLIER_RUN_PREFIX "earlier-"

/* Moves the tapes and results of ended processes that had the rank of `successor`, the new process,
 * or, if it has none, ran in this container or host. NULL stands for the job that this process is
 * about to start. Returns the subfolder, for the caller to free, or NULL if nothing was moved. */
char *earlier_run_set_aside(const char *run_folder, const struct tape_process *successor);
