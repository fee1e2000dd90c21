/* Says what the host was doing while a device had nothing launched. docs/reference/time.md has the
 * rules.
 *
 * Each device has one struct, zeroed at first. For each slice, begin it, ask about moments in
 * rising order, and end it. Only its `sync_waits` carry over to the next slice. */
#pragma once

#include "profile/base/heap.h"
#include "profile/reduce/host/host_activity.h"
#include "profile/reduce/time/place_sums.h"

/* A kernel, copy or memset that the sweep has yet to pass. */
struct queued_work {
    int64_t device, start, end;
    struct time_place place;
    int64_t thread; /* NONE if its launch was not seen */
    int64_t launch_start, launch_end;
    int64_t may_wait; /* for another stream or device */
};

/* The host waited this long for the device, and would otherwise be that far ahead of it. */
struct sync_wait {
    int64_t device, ns;
    struct time_place place;
    int64_t thread;
};

/* Some threads as of the moment last asked about. Each heap has their indexes as values. */
struct thread_group {
    struct heap_item *idle; /* by the start of their next stretch */
    struct heap_item *busy; /* by the end of their present one */
    /* Those whose stretch could be the cause, by preference. Some may have left it since. */
    struct heap_item *candidates;
};

struct idle_causes {
    const struct detail *detail;
    const struct host_activity *activity;
    int64_t device;
    struct sync_wait *sync_waits; /* the newest last */
    int64_t own_sync_waits;       /* So many of those began in this slice. */
    int64_t synchroniser;         /* the thread of the one that was last charged */
    struct thread_cursor {
        bool feeds_device;
        int64_t next; /* the first stretch that has not ended */
    } * cursors;
    struct thread_group feeders;       /* the threads that launch kernels on the device */
    struct thread_group communicators; /* those that run collectives on the host */
    int64_t next_wait;
    int64_t next_collection; /* the first of the detail's that has not ended */
    /* The latest stretch of host work that collections divide, and whether it is long without them.
     */
    int64_t divided_until;
    bool is_divided_work_slow;
};

void idle_causes_begin(struct idle_causes *causes, const struct detail *detail,
                       const struct host_activity *activity, int64_t device);

/* Why the device is idle from `start`, before `next` runs. Lowers `*end` to where that ends. */
struct time_place idle_causes_at(struct idle_causes *causes, const struct queued_work *next,
                                 int64_t start, int64_t *end);

void idle_causes_end(struct idle_causes *causes);
