/* Joins device work to the call that launched it, and so to a node and a step.
 *
 * A call is known by a 64-bit serial. CUPTI's 32-bit correlation id leads to it only while its
 * slice is open, so ids that wrap or restart do no harm. A call is answered once a record of it
 * has come, or none will. Work waits in its call's slice until launches_close_slice(). */
#pragma once

#include "profile/reduce/device/call_ids.h"
#include "profile/reduce/device/device_errors.h"
#include "profile/reduce/device/graph_nodes.h"
#include "profile/reduce/device/missing_work.h"
#include "profile/reduce/host/priced_ops.h"

struct launches {
    struct host *host;
    struct priced_ops *priced_ops;
    struct call_ids ids;
    int64_t recent_slice; /* the number of the one in which a call was last found */
    struct graph_nodes graph_nodes;
    struct missing_work missing;
    struct device_errors errors;
    int64_t answered_calls; /* one more than the serial of the newest call that has had work */
    int64_t delivered_at;   /* when work last came */
    bool has_closed_calls;
    int64_t last_closed_correlation;
    /* After a checkpoint, records that were delivered by `repeats_until` are read again. */
    int64_t resumed_at, repeats_until;
};

/* A call in an open slice. `slice` is NULL if there is no such call. */
struct call_ref {
    struct slice *slice;
    int64_t index;
};

void launches_begin_call(struct launches *launches, const struct tape_record *record);
void launches_add_alias(struct launches *launches, const struct tape_record *record);

/* Ends the call that the thread is in, if any. */
void launches_end_call(struct launches *launches, struct host_thread *thread, int64_t time,
                       bool has_failed);

/* A wait is a call that CUPTI does not see. It lasts until all of its thread's waits are over. */
void launches_follow_wait(struct launches *launches, const struct tape_record *record);

void launches_add_order(struct launches *launches, const struct tape_record *record);
void launches_add_graph_node(struct launches *launches, const struct tape_record *record);
void launches_add_device_error(struct launches *launches, const struct tape_record *record);
void launches_add_work(struct launches *launches, const struct tape_record *delivery);

/* The call with this id that caused a device record of that `time`, which is 0 if unknown. */
struct call_ref launches_find(struct launches *launches, int64_t correlation, int64_t time);
struct call_ref launches_open_call(struct launches *launches, uint32_t thread);

void launches_answer(struct call_ref call);

/* Whether a record with no open call was counted before the checkpoint that was resumed. */
bool launches_was_counted(const struct launches *launches, int64_t delivered, int64_t correlation,
                          int64_t start);

/* Fills in the profile's unfinished launches, from the slices that are still open. */
void launches_list_unfinished(struct launches *launches);

/* Gives each launched piece of work its exec, and forgets the slice's calls. */
void launches_close_slice(struct launches *launches, struct slice *slice);

void launches_free(struct launches *launches);
