/* Our time as CUPTI's subscriber, from the driver's injection call to exit.
 *
 * A session records until it is paused for a profiler that cannot work beside us, and can then be
 * resumed. Most profilers need no pause: see sharing/client.c. */
#pragma once

#include <stdbool.h>

/* At load, if the driver is going to call us: a profiler that comes first may then start us. */
void cupti_session_expect_injection(void);

/* Collects the last records, waiting a bounded time. Safe in a signal handler. */
void cupti_session_end(void);

/* Waits a bounded time for the records of what has been launched so far, and goes on recording. */
void cupti_session_catch_up(void);

/* Stops recording for good, because the recording ends before the job does. */
void cupti_session_leave(void);

/* In the child of a fork, where any CUPTI call can hang. */
void cupti_session_after_fork(void);

/* The rest is for sharing CUPTI. */

/* Another client is about to change something. If we are not attached yet, it is now or never. */
void cupti_session_meet_client(void);

/* Whether the client's calls must go through us. If not, they go straight to CUPTI. */
bool cupti_session_is_shared(void);

/* The functions below need this lock. It is recursive, and is held across calls of CUPTI, so no
 * callback of ours takes it. */
void cupti_session_lock(void);
bool cupti_session_try_lock(void);
void cupti_session_unlock(void);

/* Our CUpti_SubscriberHandle, or NULL while we have given the subscription up. */
void *cupti_session_subscriber(void);

enum pause_depth {
    PAUSE_KINDS,
    PAUSE_SUBSCRIPTION, /* too, unless a client is sharing it */
    PAUSE_FOR_GOOD,
};

/* Collects the records of the work that is under way, waiting a bounded time, and then stops. */
void cupti_session_pause(enum pause_depth depth);

/* Call this after a call with which a profiler usually ends. It does nothing unless the session is
 * paused, no claim is left, and all that was traced meanwhile has been delivered. */
void cupti_session_resume_if_free(void);

/* Makes a change that CUPTI allows only while no kind is enabled, and returns its result. */
int cupti_session_change(int (*change)(void *context), void *context);
