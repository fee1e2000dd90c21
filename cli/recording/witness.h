/* An idle process beside `run` and its job, which tells `run` what it cannot see for itself.
 *
 * A signal for the whole process group, or for each process of a scheduler's job, has reached the
 * job already, and a second one could interrupt its handler. Nothing in a signal says whether it
 * was that kind, so the witness says whether it got the same one.
 *
 * A stopped `run` can do nothing, and cannot catch SIGSTOP. So the witness stops the job when it
 * finds `run` stopped, and wakes `run` when the job alone has been continued or killed. */
#ifndef CLI_RECORDING_WITNESS_H
#define CLI_RECORDING_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    int link; /* closing it ends the witness; -1 if there is none */
    pid_t pid;
};

/* The caller must have blocked the signals that it will ask about. */
struct witness witness_start(void);

void witness_watch(const struct witness *witness, pid_t job);

/* Whether the job has had the signal that this process has just taken. Ask about every SIGCONT. */
bool witness_has_seen(const struct witness *witness, int number);

/* Says that this process is about to stop because its job has. */
void witness_expect_stop(const struct witness *witness);

#endif
