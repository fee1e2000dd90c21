/* Measures the union of time intervals, in bounded memory. Start with a zeroed struct, add
 * intervals in any order, settle it as time moves on, and ask for the length at any point. */
#pragma once

#include <stdint.h>

struct intervals {
    struct interval {
        int64_t start, end;
    } * pending;
    int64_t merged_count;  /* how many were pending after the last merge */
    int64_t folded_length; /* of all that lies before `folded_until` */
    int64_t folded_until;
};

/* Times are not negative. */
void intervals_add(struct intervals *intervals, int64_t start, int64_t end);

/* Promises that nothing before `time` will be added, so what lies there can be forgotten. */
void intervals_settle(struct intervals *intervals, int64_t time);

int64_t intervals_length(struct intervals *intervals);
void intervals_free(struct intervals *intervals);
