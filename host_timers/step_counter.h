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

void step_counter_note_capture(bool begins);
void step_counter_put_graph_end(const struct tape_call_end *end, int64_t graph);

/* In the child of a fork, whose steps start at 0. */
void step_counter_after_fork(void);
