/* Follows what each host thread is in, and turns its spans into runs of nodes. */
#ifndef PROFILE_REDUCE_HOST_HOST_H
#define PROFILE_REDUCE_HOST_HOST_H

#include "profile/reduce/host/span_nodes.h"

struct host_thread *host_thread(struct host *host, uint32_t id);

void host_context(struct host *host, const struct tape_record *record);
void host_shapes(struct host *host, const struct tape_record *record);
void host_begin(struct host *host, const struct tape_record *record);
void host_end(struct host *host, const struct tape_record *record);
void host_phase(struct host *host, const struct tape_record *record);
void host_collective(struct host *host, const struct tape_record *record);

/* Before a CUDA call is placed. */
void host_note_call(struct host *host, const struct tape_record *record);

/* Ends the open spans of one thread, or of all if `id` is 0, because their ends may be lost. */
void host_abandon(struct host *host, uint32_t id, int64_t time);

/* Forgets a thread that has ended, unless it left something open for another to end. */
void host_end_thread(struct host *host, uint32_t id);

/* Opens the next slice at `time`, and carries the open spans over to it. */
void host_next_slice(struct host *host, int64_t time);

/* The node and line that a run stands for. `run` is in the current slice, or NONE. */
struct unended host_describe(const struct host *host, int64_t exec);

/* Fills in the profile's open spans. */
void host_list_open(struct host *host);

void host_save(const struct host *host, struct state_row **rows);
void host_restore(struct host *host, const struct state_row *row, int64_t time);

void host_free(struct host *host);

#endif
