/* The rows that say where a GPU's time went.
 *
 * Each moment on a device belongs to one part, and may have a reason. The part and the reason give
 * its category, which is what users see. Files hold the numbers of all three, so those never
 * change: a new one takes the next number. */
#pragma once

#include "profile/model/values.h"

/* What a device does in a moment of a step. The first of these that applies counts. */
enum time_part {
    PART_COMPUTE = 0,
    PART_COMMUNICATION = 1,
    PART_COPIES = 2, /* and memsets */
    /* In these it is idle, because the host has not launched its next work. */
    PART_INPUT = 3,
    PART_SYNC = 4,
    PART_IN_NODE = 5,
    PART_BETWEEN_OPS = 6,
    /* In these it is idle although the host has. */
    PART_OTHER_STREAM = 7,
    PART_LAUNCH_GAP = 8,
    PART_UNKNOWN = 9,
    /* In this it is idle, because Python's garbage collector holds up the host. */
    PART_COLLECTOR = 10,
    PART_COUNT,
    FIRST_IDLE_PART = PART_INPUT,
};

/* The sums of the parts in which the device works, and of the others. */
int64_t time_busy(const int64_t parts[PART_COUNT]);
int64_t time_idle(const int64_t parts[PART_COUNT]);

/* A specific cause of some of a part, such as pageable copies, that has its own advice. */
enum time_reason {
    REASON_NONE = 0,
    REASON_PAGEABLE = 1,
    REASON_ALLOCATOR = 2,
    REASON_COMPILATION = 3,
    REASON_HOST_COLLECTIVE = 4, /* such as gloo's */
    REASON_PROFILER = 5,        /* the overhead of the profiler that wrote a trace */
    REASON_SLOW_HOST = 6,       /* one stretch of host work, too long to be the cost of a launch */
    REASON_REQUESTED_COLLECTION = 7, /* the job has called gc.collect() */
    REASON_AUTOMATIC_COLLECTION = 8,
    REASON_WORKER_START = 9, /* from making a DataLoader's workers to their first batch */
};

/* Eager frameworks take 5 to 100 us from one launch to the next. */
#define LONGEST_LAUNCH_STRETCH_NS 500000

/* Parts and reasons, regrouped by remedy. Verdicts, advice and tables all speak in these. */
enum time_category {
    CATEGORY_COMPUTE = 0,
    CATEGORY_COMMUNICATION = 1,
    CATEGORY_COPIES = 2,
    CATEGORY_PAGEABLE = 3,
    CATEGORY_INPUT = 4,
    CATEGORY_SYNC = 5,
    CATEGORY_LAUNCHES = 6,
    CATEGORY_HOST = 7,
    CATEGORY_ALLOCATOR = 8,
    CATEGORY_COMPILATION = 9,
    CATEGORY_OTHER_STREAM = 10,
    CATEGORY_PROFILER = 11,
    CATEGORY_UNEXPLAINED = 12,
    CATEGORY_COLLECTOR = 13,
    CATEGORY_COUNT,
};

enum time_category time_category_of(int64_t part, int64_t reason);

/* Long host work after a synchronisation, whose idle time is counted as that synchronisation's.
 * `part` is what it would otherwise have been, or 0 if there was no such work. */
struct host_stretch {
    int64_t part, node;
    string_id source;
};

/* A part at one place, summed over a class of steps. Time between ops goes by the next op. */
struct time_total {
    int64_t step_class, device, part, reason;
    int64_t node;
    string_id source;
    string_id call; /* a CUDA call that the time was spent in or after, or 0 */
    int64_t ns;
    int64_t stretches, steps;   /* how many intervals it is made of, and in how many steps */
    struct host_stretch behind; /* the latest such work; all of it took `behind_ns` */
    int64_t behind_ns;
    int64_t stall;    /* in profile.stall_totals: the `start` of its stall */
    int64_t non_step; /* in profile.non_step_totals: its enum non_step_kind */
    /* How much of `ns` was sampled, by enum tape_activity. The stack is then `source`, or after a
     * synchronisation that of `behind`. */
    int64_t sampled_ns[TAPE_ACTIVITY_COUNT];
    int64_t worst_ns, worst_step; /* the most in one step, or 0 if unknown; and its number */
};

int64_t time_total_sampled(const struct time_total *total);

/* Returns the enum tape_activity with the most time, apart from `except`, which may be NONE. */
int64_t longest_activity(const int64_t ns[TAPE_ACTIVITY_COUNT], int64_t except);

/* Adds the members that are sums. With a `sign` of -1 it takes them back. */
void time_total_add(struct time_total *sum, const struct time_total *more, int sign);

static inline string_id time_total_sampled_stack(const struct time_total *total)
{
    return total->part == PART_SYNC ? total->behind.source : total->source;
}

#define SHORTEST_STALL_NS INT64_C(2000000000)

/* The stretches of one period in which no GPU computed. Each is over SHORTEST_STALL_NS, unless the
 * job waited for its user. */
struct stall {
    int64_t start, ns; /* the start of the first stretch, and the length of all */
    int64_t step;      /* the number of the step that it is in, or NONE */
    int64_t waits_for_user;
    int64_t is_pause;   /* decided when the run ends; a pause is taken out of its period */
    int64_t part, node; /* these four are its largest place */
    string_id source, call;
};
