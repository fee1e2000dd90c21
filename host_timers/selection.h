/* Which steps have their ops recorded: those that the options or the job name, or else those that
 * the budget pays for. Everything here is safe on any thread. */
#pragma once

#include "host_timers/budget.h"
#include "tape/options.h"

#include <stdatomic.h>

extern _Atomic bool selection_has_ops_off;

static inline bool selection_wants_ops(void)
{
    return !atomic_load_explicit(&selection_has_ops_off, memory_order_relaxed);
}

/* At load. `options` must last. `read_gpus` fills in the signs that come from GPUs. */
void selection_prepare(const struct tape_options *given,
                       void (*read_gpus)(struct budget_signs *signs));

/* Whether any step may be left out; and whether the budget alone says which. */
bool selection_is_configured(void);
bool selection_is_by_budget(void);

/* Tells a new tape how things stand. */
void selection_start(void);

/* For a framework: `set` is called whenever selection_wants_ops() has changed. */
void selection_set_switch(void (*set)(bool on));

/* How well the agent knows where a step begins. */
enum step_certainty {
    STEP_EXACT,       /* the reducer cuts at the same record */
    STEP_APPROXIMATE, /* it cuts near there */
    STEP_RENUMBERED,  /* no time has passed since the last, whose number has changed */
    STEP_PROVISIONAL, /* the job has shown no optimizer or mark, so only the budget goes by it */
};

/* Decides on a step that is about to begin. Ops go on at once, but off only at the second call,
 * which follows the record that ends the step before: so a selected step lacks none of them. */
void selection_before_step(int64_t step, enum step_certainty certainty);
void selection_in_step(void);

/* The steps so far were not the job's loop, so the next are its first. Ops go on at once. */
void selection_restart(void);

/* The sum of the peaks has risen. If it is far above the last such, the job may be about to run out
 * of memory, so ops go on for the rest of the step. That can happen only a few hundred times. */
void selection_note_peak(int64_t bytes);

/* How long a step usually takes on the host. It is INT64_MAX without a budget. */
int64_t selection_step_ns(void);

/* For a job whose steps may pass unseen while ops are off. Switches ops on if the present step is
 * far longer than any lately, since the job may have gone on to another loop. */
void selection_check_progress(void);

/* Whether the step has launched far more than usual, as when an evaluation precedes it. If so, the
 * second call switches ops off for the rest of it, unless the GPU hides their cost. */
bool selection_step_is_long(void);
void selection_judge_long_step(void);

/* After the launch's record. `kernel` is 0 for a graph, or if its name is unknown. A new kernel
 * switches ops on at once, since code that runs for the first time is the likeliest to hang. */
void selection_note_launch(tape_name kernel);

/* The job runs something that it has never run before. */
void selection_note_new_name(void);

/* Ops are on while a graph is captured: they name its kernels in every replay. */
void selection_note_capture(bool is_under_way);

/* The job's own choice, which takes effect at once and outranks the options. */
void selection_choose(bool on);

/* Has the last `steps` steps kept in full, and as many more recorded and kept. */
void selection_keep(int64_t steps);

/* In the child of a fork, whose steps start at 0. */
void selection_after_fork(void);
