#include "agent/pytorch/compiled_steps.h"

#include "host_timers/loops.h"
#include "host_timers/selection.h"
#include "host_timers/step_counter.h"

enum {
    SITE_SLOTS = 16
};

static _Atomic bool has_gradients;
static _Atomic int64_t sites[SITE_SLOTS], candidate_site;
static _Atomic unsigned sites_learnt;

static TAPE_THREAD_LOCAL struct {
    const void *backward, *candidate; /* each is the outermost that is open */
} own;

static bool is_known(int64_t site)
{
    for (int i = 0; i < SITE_SLOTS; i++) {
        if (sites[i] == site)
            return true;
    }
    return false;
}

static void drop_candidate(void)
{
    if (own.candidate)
        step_counter_forget_compiled();
    own.candidate = NULL;
}

void compiled_steps_note_backward(void)
{
    drop_candidate();
    atomic_store_explicit(&has_gradients, true, memory_order_relaxed);
    loops_note_backward();
}

bool compiled_steps_begin_op(const void *op, enum landmark landmark, struct context where)
{
    bool trains = landmark == LANDMARK_BACKWARD || landmark == LANDMARK_COMPILED_FORWARD;
    if (step_counter_is_in_update && (trains || where.module || (!landmark && !loops_outer_span)))
        step_counter_leave_update();
    if (trains)
        drop_candidate();
    if (landmark == LANDMARK_BACKWARD && !own.backward) {
        own.backward = op;
        compiled_steps_note_backward();
    }
    if (landmark != LANDMARK_REGION || own.candidate || own.backward || where.module ||
        !has_gradients || !where.site || (!selection_wants_ops() && !is_known(where.site)))
        return false;
    own.candidate = op;
    candidate_site = where.site;
    step_counter_await_compiled((int64_t)(uintptr_t)op, where.site);
    return true;
}

void compiled_steps_end_op(const void *op)
{
    if (own.backward == op)
        own.backward = NULL;
    if (own.candidate != op)
        return;
    own.candidate = NULL;
    has_gradients = false;
    if (!is_known(candidate_site))
        sites[sites_learnt++ % SITE_SLOTS] = candidate_site;
}

void compiled_steps_note_update(void)
{
    has_gradients = false;
}
