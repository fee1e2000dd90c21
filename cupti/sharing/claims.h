/* What other profilers are doing that cannot go on beside our recording. The session is paused
 * while there is any such claim. All functions need the session's lock. */
#pragma once

#include "cupti/kinds.h"

struct claims {
    void *subscriber;    /* a handle that CUPTI itself gave out, or NULL */
    kind_set kinds;      /* that are enabled */
    int counter_users;   /* of hardware counters and PC sampling */
    bool uses_version_2; /* of the activity functions, until its subscription ends */
};

/* For a profiler that is at work now. */
struct claims *claims_update(void);

/* Whether that was in the last second. */
bool claims_are_recent(void);

/* Whether it has made no call for a while, and so may have ended without saying so. */
bool claims_are_quiet(void);

bool claims_exist(void);
