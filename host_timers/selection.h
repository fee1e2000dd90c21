/* Which steps have their ops recorded. Everything here is safe on any thread. */
#pragma once

#include "tape/options.h"

#include <stdatomic.h>

extern _Atomic bool selection_has_ops_off;

static inline bool selection_wants_ops(void)
{
    return !atomic_load_explicit(&selection_has_ops_off, memory_order_relaxed);
}

/* At load. `options` must last. */
void selection_prepare(const struct tape_options *given);

/* Whether some option leaves steps out. */
bool selection_is_configured(void);

/* Tells a new tape how things stand. */
void selection_start(void);

/* For a framework: `set` is called whenever selection_wants_ops() has changed. */
void selection_set_switch(void (*set)(bool on));

/* Decides on a step that is about to begin. Ops go on at once, but off only at the second call,
 * which follows the record that ends the step before: so a selected step lacks none of them. */
void selection_before_step(int64_t step);
void selection_in_step(void);

/* Ops are on while a graph is captured: they name its kernels in every replay. */
void selection_note_capture(bool is_under_way);

/* The job's own choice, which takes effect at once and outranks the options. */
void selection_choose(bool on);

/* Has the last `steps` steps kept in full, and as many more recorded and kept. */
void selection_keep(int64_t steps);
