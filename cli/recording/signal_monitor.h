/* The monitor is an idle process beside `run` and its job. It tells `run` what it cannot see for
 * itself.
 *
 * A signal for the whole process group, or for each process of a scheduler's job, has reached the
 * job already, and a second one could interrupt its handler. Nothing in a signal says whether it
 * was that kind, so the monitor says whether it got the same one.
 *
 * A stopped `run` can do nothing, and cannot catch SIGSTOP. So the monitor stops the job when it
 * finds `run` stopped, and wakes `run` when the job alone has been continued or killed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct signal_monitor {
    int link; /* closing it ends the monitor; -1 if there is none */
    pid_t pid;
};

/* This is the monitor's main loop, for a child of `runner`, and returns when the link closes. The
 * signals that it will be asked about must be blocked. */
void signal_monitor_serve(int link, pid_t runner);

/* `run` calls the rest. This tells the monitor which process the job is. */
void signal_monitor_watch(const struct signal_monitor *monitor, pid_t job);

/* Whether the job has had the signal that this process has just taken. Ask about every SIGCONT. */
bool signal_monitor_has_seen(const struct signal_monitor *monitor, int number);

/* Says that this process is about to stop because its job has. */
void signal_monitor_expect_stop(const struct signal_monitor *monitor);
