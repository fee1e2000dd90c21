/* Op timers and ranges on the host. All of these are safe on any thread and in any hook. */
#pragma once

#include "tape/label_names.h"

enum {
    TIMER_STACK_COUNT = 32,
    TIMER_API_STACK = 0
};

/* Records the start of `span`, whose name is `name`. A range named ProfilerStep#N becomes a step.
 */
void timer_begin(struct tape_span_begin *span, const char *name);

/* The same for a range whose label was named earlier. `text` is that label, as far as known. */
void timer_begin_named(struct tape_span_begin *span, struct label_name label, const char *text);

/* `id` is never 0. */
void timer_phase(int64_t id, enum tape_phase phase);
void timer_end(int64_t id);

/* An id for a span that may end on any thread. */
int64_t timer_new_id(void);

/* Each thread has TIMER_STACK_COUNT stacks of nested ranges. Push gives the id for the new range.
 * Pop gives the id of the innermost one, or 0 if the stack is empty. */
int64_t timer_push(int stack);
int64_t timer_pop(int stack);
int timer_depth(int stack);
