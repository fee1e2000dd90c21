/* Follows the open spans of each host thread, and adds them and their execs to the current slice.
 *
 * Give it each thread's records in time order, and call host_next_slice() at each cut. A span that
 * crosses a cut is in both slices. A thread's time goes to the exec of its innermost span. */
#pragma once

#include "profile/reduce/host/span_nodes.h"

/* Finds a thread, or adds it. */
struct host_thread *host_thread(struct host *host, uint32_t id);

void host_context(struct host *host, const struct tape_record *record);
void host_switch_ops(struct host *host, const struct tape_record *record);
void host_shapes(struct host *host, const struct tape_record *record);
void host_begin(struct host *host, const struct tape_record *record);
void host_end(struct host *host, const struct tape_record *record);
void host_phase(struct host *host, const struct tape_record *record);
void host_collective(struct host *host, const struct tape_record *record);

/* Notices the threads that NCCL starts. Call it before span_nodes_place() for each CUDA call. */
void host_note_call(struct host *host, const struct tape_record *record);

/* Ends the open spans of one thread, or of all if `id` is 0, because their ends may be lost. */
void host_abandon(struct host *host, uint32_t id, int64_t time);

/* Forgets a thread that has ended, unless it left something open for another to end. */
void host_end_thread(struct host *host, uint32_t id);

/* Opens the next slice at `time`, and carries the open spans over to it. */
void host_next_slice(struct host *host, int64_t time);

/* Fills in the profile's open spans. */
void host_list_open(struct host *host);

void host_save(const struct host *host, struct state_row **rows);
void host_restore(struct host *host, const struct state_row *row, int64_t time);

void host_free(struct host *host);
