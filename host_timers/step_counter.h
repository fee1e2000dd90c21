/* Counts steps as they happen, for selection.h, from what is still seen when ops are off.
 *
 * The reducer has the last word on steps, because it can look ahead. This follows its rules for
 * marks, ranges and one optimizer; for several, see iterations.h. Each function puts the record
 * that it is named for. */
#pragma once

#include "tape/rings.h"

/* The span whose end on this thread may end a step, or 0. */
extern TAPE_THREAD_LOCAL int64_t step_counter_awaited_span;

/* At load. With a marker, which may be NULL, nothing else ends steps. */
void step_counter_prepare(const char *expression);

void step_counter_put_mark(void);

/* For a range, a label, a ProfilerStep#N or a graph call. */
void step_counter_put_begin(const struct tape_span_begin *span);
/* The same with the span's own text, or NULL if that is its name. */
void step_counter_put_labelled_begin(const struct tape_span_begin *span, const char *text);
void step_counter_put_failure(int64_t call);
void step_counter_put_awaited_end(void);

/* The end of this compiled region will be an optimizer's step, unless it is forgotten first. A
 * region inside another optimizer's step or a ProfilerStep#N range does not count. */
void step_counter_await_compiled(int64_t span, int64_t key);
void step_counter_forget_compiled(void);

/* More regions of the same update may follow, so ops go off only once this thread has left it. */
extern TAPE_THREAD_LOCAL bool step_counter_is_in_update;
void step_counter_leave_update(void);

/* Whether steps are known by signs that the agent has learnt, which may stop coming. */
bool step_counter_may_miss_steps(void);

void step_counter_note_capture(bool begins);
void step_counter_put_graph_end(const struct tape_call_end *end, int64_t graph);

/* In the child of a fork, whose steps start at 0. */
void step_counter_after_fork(void);
