/* Makes the row of each step, evaluation and save from its closed slices, and hands every period to
 * the time sweep. Slices must come in order. When a stronger rule takes over, the rows so far are
 * folded into the current period. */
#pragma once

#include "profile/reduce/time/step_ends.h"
#include "profile/reduce/time/time_sweep.h"

/* No work is expected to start this long before its slice does. */
#define SETTLED_NS INT64_C(100000000)

struct periods {
    struct step_ends ends;
    /* The period in hand, which a huge step spreads over several slices. */
    struct period {
        int64_t slices, spans;
        int64_t with_ops_ns, at_random_ns; /* as in struct slice */
        struct step row;
        struct period_device {
            struct step_device row;
            struct intervals busy;
        } * devices;
    } period;
    int64_t least_size, most_size; /* of a trace's steps so far, in spans and device events */
    bool is_in_window;             /* the last period had a row, so the profiler has stayed on */
};

/* Adds the oldest slice, whose work has been resolved. `host_ns` is the period's time in nodes. If
 * the slice ends the period, returns that period's class, and a step's detail gets the index of its
 * new row. */
enum step_class periods_add_oldest(struct periods *periods, struct time_sweep *sweep,
                                   const struct slices *slices, int64_t host_ns);

void periods_restore(struct periods *periods, struct time_sweep *sweep,
                     const struct state_row *rows);
void periods_free(struct periods *periods);
