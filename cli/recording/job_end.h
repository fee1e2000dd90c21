/* Does what is left for `steptape run` once its job has ended: it waits for the follower's results
 * and prints their summaries. */
#pragma once

#include "cli/recording/follower.h"

#include <sys/types.h>

struct ended_job {
    pid_t runner, pid; /* of `steptape run`, and of the command that it started */
    int wait_status;
    bool is_quiet;
};

/* Tells the job's tape how it ended, waits for the results of its processes, and prints their
 * summaries. `follower` takes over if the host has none. */
void job_end_report(struct follower *follower, const struct ended_job *job);

/* Prints the command that gives the results, for when they are not ready. */
void job_end_print_hint(const char *run_folder);
