/* Our time as CUPTI's client: from the driver's injection call to exit, or to another profiler. */
#ifndef CUPTI_SESSION_H
#define CUPTI_SESSION_H

/* Collects the last records, waiting a bounded time. Safe in a signal handler. */
void cupti_session_end(void);

/* Gives CUPTI up for good, because another client is about to use it. */
void cupti_session_yield(void);

/* Gives CUPTI up for good, because the recording ends before the job does. */
void cupti_session_leave(void);

/* In the child of a fork, where any CUPTI call can hang. */
void cupti_session_after_fork(void);

#endif
