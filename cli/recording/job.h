/* Runs the user's command as if steptape were not in between. */
#ifndef CLI_RECORDING_JOB_H
#define CLI_RECORDING_JOB_H

#include <stdbool.h>
#include <sys/types.h>

/* Starts the command, passes signals on to it, stops when it stops, and returns its wait status
 * once it has ended. One that cannot be started ends with 126 or 127, as in a shell. */
int job_run(char *const *command, pid_t *pid);

/* Ends this process in the same way, or returns the exit status to end with. */
int job_pass_on_status(int wait_status);

/* After job_run(): whether a signal has asked this process to end. */
bool job_was_told_to_stop(void);

/* Forks, and gives `helper` what fork() returned. Returns in both processes their end of a socket
 * that joins them, or -1. */
int job_fork_helper(pid_t *helper);

/* For a helper process beside the job, which shares its terminal and process group. */
void job_ignore_signals(void);

#endif
