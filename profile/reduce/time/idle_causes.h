/* Says what the host was doing while a device had nothing launched. docs/time.md has the rules. */
#ifndef PROFILE_REDUCE_TIME_IDLE_CAUSES_H
#define PROFILE_REDUCE_TIME_IDLE_CAUSES_H

#include "profile/base/heap.h"
#include "profile/reduce/host/host_activity.h"
#include "profile/reduce/time/place_sums.h"

/* The host waited this long for the device, and would otherwise be that far ahead of it. */
struct sync_wait {
    int64_t device, ns;
    struct time_place place;
};

/* Some threads as of the moment in hand. Each heap has their indexes as values. */
struct thread_group {
    struct heap_item *idle; /* by the start of their next stretch */
    struct heap_item *busy; /* by the end of their present one */
    /* Those whose stretch could be the cause, by preference. Some may have left it since. */
    struct heap_item *candidates;
};

/* For one device and slice. It is asked about moments in rising order. */
struct idle_causes {
    const struct detail *detail;
    const struct host_activity *activity;
    int64_t device;
    struct sync_wait **sync_waits; /* the newest last; they outlast the slice */
    struct thread_cursor {
        bool feeds_device;
        int64_t next; /* the first stretch that has not ended */
    } * cursors;
    struct thread_group feeders, communicators;
    int64_t next_wait;
};

/* What the device does next. `thread` is NONE if that has not been launched in this slice. */
struct next_launch {
    int64_t thread, time;
    struct time_place place;
};

struct idle_causes idle_causes_begin(const struct detail *detail,
                                     const struct host_activity *activity, int64_t device,
                                     struct sync_wait **sync_waits);

/* The cause of being idle from `start`. Lowers `*end` to where that cause ends. */
struct time_place idle_causes_at(struct idle_causes *causes, const struct next_launch *next,
                                 int64_t start, int64_t *end);

void idle_causes_end(struct idle_causes *causes);

#endif
