/* Counts the iterations of a job that has no optimizer and no marks, for the budget.
 *
 * The reducer finds such a job's steps by its provisional rules. This goes by the same signs, in
 * the same order, but needs only to switch ops near a step's start. */
#pragma once

#include "tape/rings.h"

#define LOOPS_FETCH_PREFIX "enumerate(DataLoader)#"

/* From the weakest to the strongest. A stronger one takes over for good. */
enum loop_sign {
    LOOP_MODEL_CALL,
    LOOP_REPEAT, /* a top-level range, a graph launch or a helper call has ended */
    LOOP_GRAPH_CALL,
    LOOP_FETCH,
    LOOP_NUMBERED, /* a ProfilerStep#N range; it gives way once those stop */
    LOOP_STEP,     /* by step_counter.h */
};

/* The outermost span that is open on this thread, or 0. */
extern TAPE_THREAD_LOCAL int64_t loops_outer_span;

void loops_begin_outer_span(const struct tape_span_begin *span, bool is_folded);
void loops_end_outer_span(void);

/* Call this before the span's record, and if that was the outermost, loops_end_outer_span() after
 * the record of its end. `is_folded` says that its name stands for many labels. */
static inline void loops_begin_span(const struct tape_span_begin *span, bool is_folded)
{
    if (!loops_outer_span)
        loops_begin_outer_span(span, is_folded);
}

/* For any range, before its record. */
void loops_check_for_fetch(tape_name name);

/* Before the record that begins or ends a ProfilerStep#N range. */
void loops_note_numbered(bool begins);

void loops_note_graph_launch(int64_t graph);

/* `is_sure` says that the next call will be seen even with ops off. */
void loops_note_model_call(bool is_sure);

/* What has been counted so far was not the job's loop, so its first steps are still to come. */
void loops_restart(void);

/* A backward pass has begun. What came before the first one was set-up, or an evaluation. */
void loops_note_backward(void);

/* The job has real steps, so nothing else counts. */
void loops_note_step(void);

bool loops_have_steps(void);

/* A model may be called in a new way in each turn. One begins with each step or iteration, and
 * where a framework says so: after a fetch, and after an optimizer's step. */
uint32_t loops_turn(void);
void loops_next_turn(void);

void loops_after_fork(void);
