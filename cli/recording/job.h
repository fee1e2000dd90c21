/* Runs the user's command as if steptape were not in between: signals, stops and the exit status
 * all pass through. Call job_run(), print the results, and end with job_pass_on_status(). */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Starts the command, passes signals on to it, stops when it stops, and returns its wait status
 * once it has ended. One that cannot be started ends with 126 or 127, as in a shell. */
int job_run(char *const *command, pid_t *pid);

/* If a signal killed the job, raises it here. Otherwise returns the job's exit status. */
int job_pass_on_status(int wait_status);

/* Returns whether a signal has asked this process to end, during job_run() or since. */
bool job_was_told_to_stop(void);

/* Forks, and gives `helper` what fork() returned. Returns in both processes their end of a socket
 * that joins them, or -1. */
int job_fork_helper(pid_t *helper);

/* A helper process calls this, since it shares the job's terminal and process group. */
void job_ignore_signals(void);

/* Replaces this process with the command. Returns an exit status only if that fails. */
int job_exec(char *const *command);
