/* The rows about a fault on a GPU, such as a device-side assert: the sticky error that it left, and
 * the launches that can have caused it. docs/reference/device-errors.md has the rules. */
#pragma once

#include "profile/model/values.h"

enum {
    DEVICE_ASSERT_CODE = 710
};

/* A process has one, which is all zeros if it has met no such error. */
struct device_error {
    int64_t code;
    string_id name; /* as the API layer that gave it spells it */
    int64_t time;
    /* The call that returned it first, and where that was. `call` is 0 if the job was only seen to
     * ask for the error's text. */
    string_id call;
    int64_t node;
    string_id source;
    int64_t is_blocking;       /* CUDA_LAUNCH_BLOCKING=1 */
    int64_t device;            /* NONE unless all the suspects are known to be on one */
    int64_t launches;          /* that can have caused it */
    int64_t may_lack_suspects; /* records of calls were lost, so the culprit may be none of those */
};

/* What a suspect's own device record says. */
enum suspect_state {
    SUSPECT_UNKNOWN = 0, /* it has none, or one without times */
    SUSPECT_RUNNING = 1, /* it began and never ended */
    SUSPECT_ENDED = 2,   /* but nothing shows that it ended well */
    SUSPECT_STATE_COUNT
};

/* The launches of one kernel from one place that can have caused the error. The likeliest is first.
 */
struct suspect {
    string_id kernel; /* mangled; 0 for a whole graph, or if it is unknown */
    string_id call;
    int64_t node;
    string_id module, source;
    int64_t launches;
    int64_t last_launched_at;
    int64_t state;        /* enum suspect_state, of the launch that tells most */
    int64_t is_asserting; /* the error is an assert, and the kernel is known to have some */
    int64_t is_in_graph; /* a kernel of a graph that is a suspect too; its place is the capture's */
};
