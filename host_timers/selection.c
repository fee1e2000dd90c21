#include "host_timers/selection.h"

#include "host_timers/shape_sampling.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <sys/param.h>

#define MILLION 1e6

enum {
    DEFAULT_MAX_OVERHEAD = 10000, /* in millionths */
    /* A step is overdue after this many usual ones, and this time. */
    OVERDUE_STEPS = 8,
    SHORTEST_OVERDUE_NS = 10000000,
};

enum choice {
    NOT_CHOSEN,
    CHOSEN_OFF,
    CHOSEN_ON
};

_Atomic bool selection_has_ops_off;

static const struct tape_options *options = &(const struct tape_options){0};
static void (*read_gpu_signs)(struct budget_signs *signs);
static void (*_Atomic set_framework)(bool on);
static _Atomic int choice;
static _Atomic int64_t steps_to_keep;
static _Atomic bool is_step_selected = true, is_capturing, must_restart;
static _Atomic int reason = TAPE_OPS_BY_BUDGET, reason_on_tape = TAPE_OPS_BY_BUDGET;
static _Atomic int64_t overdue_at = INT64_MAX;

/* Two threads may lose each other's updates of these, which only moves a surprise. */
static _Atomic int64_t launches, names;
static _Atomic bool was_launched[TAPE_MAX_NAMES];

/* A thread that finds this taken does not wait, and leaves the choice to the one that has it. */
static atomic_flag is_choosing = ATOMIC_FLAG_INIT;
static struct budget budget; /* Its share is 0 if there is none. */

static bool has_listed_steps(void)
{
    return options->steps.count || options->every || options->without & TAPE_WITHOUT_OPS;
}

void selection_prepare(const struct tape_options *given,
                       void (*read_gpus)(struct budget_signs *signs))
{
    options = given;
    read_gpu_signs = read_gpus;
    selection_has_ops_off = options->without & TAPE_WITHOUT_OPS;
    is_step_selected = !selection_has_ops_off;
    /* Those who list steps get all of them, unless they ask for a budget too. */
    int64_t by_default = has_listed_steps() ? 0 : DEFAULT_MAX_OVERHEAD;
    budget.share =
        (double)MAX(options->max_overhead ? options->max_overhead : by_default, 0) / MILLION;
    if (has_listed_steps())
        reason = reason_on_tape = TAPE_OPS_AS_ASKED;
}

bool selection_is_configured(void)
{
    return has_listed_steps() || options->max_overhead != TAPE_NO_BUDGET;
}

bool selection_is_by_budget(void)
{
    return !has_listed_steps() && options->max_overhead != TAPE_NO_BUDGET && choice == NOT_CHOSEN;
}

void selection_start(void)
{
    if (has_listed_steps() || !selection_wants_ops())
        tape_put(TAPE_OPS, &(struct tape_ops){selection_wants_ops(), reason});
    shape_sampling_start();
}

void selection_set_switch(void (*set)(bool on))
{
    set_framework = set;
    set(selection_wants_ops());
}

static void switch_ops(bool on)
{
    int why = reason;
    bool changes = atomic_exchange(&selection_has_ops_off, !on) == on;
    if (atomic_exchange(&reason_on_tape, why) == why && !changes)
        return;
    void (*set)(bool) = changes ? set_framework : NULL;
    if (set && on)
        set(true);
    tape_put(TAPE_OPS, &(struct tape_ops){on, why});
    if (set && !on)
        set(false);
}

static struct tape_ops ask_budget(int64_t step, enum step_certainty certainty)
{
    if (!budget.share)
        return (struct tape_ops){true, TAPE_OPS_BY_BUDGET};
    if (atomic_exchange(&must_restart, false))
        budget = (struct budget){.share = budget.share};
    if (certainty == STEP_RENUMBERED)
        return budget.last.time ? budget.choice : (struct tape_ops){true, TAPE_OPS_BY_BUDGET};
    struct budget_signs signs = {.step = step,
                                 .time = tape_now(),
                                 .is_approximate = certainty != STEP_EXACT,
                                 .launches = launches,
                                 .names = names};
    read_gpu_signs(&signs);
    struct tape_ops chosen = budget_choose(&budget, &signs);
    double wait_ns = MAX(OVERDUE_STEPS * budget.usual_ns, 2 * budget.longest_ns);
    overdue_at = signs.time + MAX((int64_t)wait_ns, SHORTEST_OVERDUE_NS);
    return chosen;
}

static bool is_listed(int64_t step)
{
    return !step || !has_listed_steps() || tape_ranges_hold(&options->steps, step) ||
           (options->every && step % options->every == 0);
}

static struct tape_ops choice_for(int64_t step, enum step_certainty certainty)
{
    struct tape_ops chosen = ask_budget(step, certainty);
    if (has_listed_steps() || choice != NOT_CHOSEN)
        chosen.reason = TAPE_OPS_AS_ASKED;
    if (options->without & TAPE_WITHOUT_OPS)
        return (struct tape_ops){false, TAPE_OPS_AS_ASKED};
    if (steps_to_keep > 0) {
        steps_to_keep--;
        bool is_asked = chosen.reason == TAPE_OPS_AS_ASKED;
        return (struct tape_ops){true, is_asked ? TAPE_OPS_AS_ASKED : TAPE_OPS_BY_BUDGET};
    }
    chosen.on = choice != NOT_CHOSEN ? choice == CHOSEN_ON : chosen.on && is_listed(step);
    return chosen;
}

void selection_before_step(int64_t step, enum step_certainty certainty)
{
    if (atomic_flag_test_and_set(&is_choosing))
        return;
    struct tape_ops chosen = choice_for(step, certainty);
    is_step_selected = chosen.on;
    reason = (int)chosen.reason;
    /* Before that, the shapes of such a job are sampled in windows of ops. */
    if (certainty != STEP_PROVISIONAL || step >= BUDGET_FIRST_STEPS)
        shape_sampling_before_step(is_step_selected);
    atomic_flag_clear(&is_choosing);
    if (!chosen.on)
        return;
    if (tape_ranges_hold(&options->steps, step))
        tape_put(TAPE_KEEP, &(struct tape_keep){0, 1});
    switch_ops(true);
}

void selection_in_step(void)
{
    switch_ops(is_step_selected || (is_capturing && !(options->without & TAPE_WITHOUT_OPS)));
    shape_sampling_in_step(is_capturing);
}

static void switch_on_by_budget(void)
{
    if (!selection_is_by_budget())
        return;
    is_step_selected = true;
    reason = TAPE_OPS_BY_BUDGET;
    switch_ops(true);
}

void selection_restart(void)
{
    must_restart = true;
    shape_sampling_restart();
    switch_on_by_budget();
}

void selection_check_progress(void)
{
    if (tape_now() > overdue_at)
        switch_on_by_budget();
}

static void count_one(_Atomic int64_t *count)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

void selection_note_launch(tape_name kernel)
{
    count_one(&launches);
    if (atomic_load_explicit(&was_launched[kernel], memory_order_relaxed))
        return;
    was_launched[kernel] = true;
    selection_note_new_name();
}

void selection_note_new_name(void)
{
    count_one(&names);
}

void selection_note_capture(bool is_under_way)
{
    is_capturing = is_under_way;
    selection_in_step();
}

void selection_choose(bool on)
{
    choice = on ? CHOSEN_ON : CHOSEN_OFF;
    is_step_selected = on && !(options->without & TAPE_WITHOUT_OPS);
    if (is_step_selected == selection_wants_ops())
        return;
    reason = TAPE_OPS_AS_ASKED;
    switch_ops(is_step_selected);
}

void selection_keep(int64_t steps)
{
    if (steps <= 0)
        return;
    steps_to_keep = steps;
    tape_put(TAPE_KEEP, &(struct tape_keep){steps + 1, steps});
}

/* Switching takes a lock of the framework's, so ops stay as they are until the child's first step.
 */
void selection_after_fork(void)
{
    atomic_flag_clear(&is_choosing);
    must_restart = true;
}
