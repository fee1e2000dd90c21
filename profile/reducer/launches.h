/* Joins device work to the call that launched it, and so to a node and a step.
 *
 * A call is known by a 64-bit serial. CUPTI's 32-bit correlation id leads to it only while its
 * slice is open, so ids that wrap or restart do no harm. */
#ifndef PROFILE_REDUCER_LAUNCHES_H
#define PROFILE_REDUCER_LAUNCHES_H

#include "profile/reducer/host.h"

struct launches {
    struct host *host;
    struct map serials;     /* by correlation id */
    struct map graph_nodes; /* to indexes of `captures` */
    struct capture *captures;
    bool has_closed_calls;
    int64_t last_closed_correlation;
};

/* A call in an open slice. `slice` is NULL if there is no such call. */
struct call_ref {
    struct slice *slice;
    int64_t index;
};

void launches_begin_call(struct launches *launches, const struct tape_record *record);
void launches_add_alias(struct launches *launches, const struct tape_record *record);
void launches_end_call(struct launches *launches, const struct tape_record *record);
void launches_add_graph_node(struct launches *launches, const struct tape_record *record);
void launches_add_work(struct launches *launches, const struct tape_work *record);

/* The call with this id that something which happened at `time` came from. */
struct call_ref launches_find(struct launches *launches, int64_t correlation, int64_t time);
struct call_ref launches_open_call(struct launches *launches, uint32_t thread);

/* Gives each launched piece of work its run, and forgets the slice's calls. */
void launches_close_slice(struct launches *launches, struct slice *slice);

void launches_free(struct launches *launches);

#endif
