/* What `run` does once its job has ended. */
#ifndef CLI_RECORDING_CLOSING_H
#define CLI_RECORDING_CLOSING_H

#include "cli/recording/follower.h"

#include <sys/types.h>

struct ended_job {
    pid_t runner, pid;
    int wait_status;
    bool is_quiet;
};

/* Tells the job's tape how it ended, waits for the results of its processes, and prints their
 * summaries. `follower` takes over if the host has none. */
void closing_report(struct follower *follower, const struct ended_job *job);

void closing_print_hint(const char *run_folder);

#endif
