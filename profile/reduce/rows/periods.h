/* Makes the row of each step, evaluation and save from its closed slices, and hands every period to
 * the time split. */
#ifndef PROFILE_REDUCE_ROWS_PERIODS_H
#define PROFILE_REDUCE_ROWS_PERIODS_H

#include "profile/reduce/time/step_ends.h"
#include "profile/reduce/time/time_sweep.h"

/* No work is expected to start this long before its slice does. */
#define SETTLED_NS INT64_C(100000000)

struct periods {
    struct step_ends ends;
    /* The one in hand, which a huge step spreads over several slices. */
    struct period {
        int64_t slices, spans;
        struct step row;
        struct period_device {
            struct step_device row;
            struct intervals busy;
            int64_t first_start, last_end;
        } * devices;
    } period;
    /* Of a trace: the sizes of its steps so far, and whether the next follows straight on those. */
    int64_t least_size, most_size;
    bool is_in_window;
};

/* Adds the oldest slice, whose work has been resolved. If it ends a period whose nodes took
 * `host_ns`, returns that period's class, and a step's detail gets the index of its new row. */
enum step_class periods_add_oldest(struct periods *periods, struct time_sweep *sweep,
                                   const struct slices *slices, int64_t host_ns);

void periods_restore(struct periods *periods, struct time_sweep *sweep,
                     const struct state_row *rows);
void periods_free(struct periods *periods);

#endif
