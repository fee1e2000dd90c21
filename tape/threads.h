/* The agent's background threads. */
#pragma once

/* Starts a detached thread that takes no signals. Returns 0 or a negative errno. */
int tape_start_thread(const char *name, void (*run)(void));

/* How many of those are running. */
int tape_own_threads(void);

/* Sleeps in real time, whatever signals arrive. */
void tape_sleep_ms(int milliseconds);

/* Sleeps until tape_wake() or the time is up, unless `*word` already differs from `value`. */
void tape_wait_ms(_Atomic int *word, int value, int milliseconds);
void tape_wake(_Atomic int *word);
