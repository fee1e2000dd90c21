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
    LONG_STEP_FACTOR = 4,
    PEAK_FRACTION = 16,
    LAUNCHES_JUDGED = 1024,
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
static _Atomic int64_t overdue_at = INT64_MAX, usual_step_ns = INT64_MAX;

/* Two threads may lose each other's updates of these, which only moves a surprise. */
static _Atomic int64_t launches, names;
static _Atomic bool was_launched[TAPE_MAX_NAMES];

/* The count of launches at which the present step is far longer than usual, and the GPU's sums as
 * of the last look at it. */
static _Atomic int64_t long_step_at = INT64_MAX, judged_covered_ns, judged_idle_ns;

/* A thread that finds this taken does not wait, and leaves the choice to the one that has it. */
static atomic_flag is_choosing = ATOMIC_FLAG_INIT;
static struct budget budget;  /* Its share is 0 if there is none. */
static int64_t last_launches; /* in the step before */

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
    /* Another thread has switched meanwhile, and our calls may have come after its own. */
    bool is_on_now = selection_wants_ops();
    if (is_on_now == on)
        return;
    if (set)
        set(is_on_now);
    tape_put(TAPE_OPS, &(struct tape_ops){is_on_now, reason});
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
    /* The last step may have had an evaluation before it. */
    int64_t in_step = signs.launches - budget.last.launches;
    long_step_at =
        signs.launches + LONG_STEP_FACTOR * MIN(in_step, last_launches) + LAUNCHES_JUDGED;
    last_launches = in_step;
    judged_covered_ns = signs.gpu_covered_ns;
    judged_idle_ns = signs.gpu_idle_ns;
    struct tape_ops chosen = budget_choose(&budget, &signs);
    usual_step_ns = (int64_t)budget.usual_ns;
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
    if (options->without & TAPE_WITHOUT_OPS)
        return (struct tape_ops){false, TAPE_OPS_AS_ASKED};
    bool is_kept = steps_to_keep > 0;
    long_step_at = is_kept || step < BUDGET_FIRST_STEPS ? INT64_MAX : long_step_at;
    if (reason == TAPE_OPS_AS_ASKED)
        chosen.reason = TAPE_OPS_AS_ASKED;
    else if (is_kept || choice != NOT_CHOSEN)
        chosen.reason = TAPE_OPS_BY_BUDGET;
    if (is_kept) {
        steps_to_keep--;
        return (struct tape_ops){true, chosen.reason};
    }
    chosen.on = choice != NOT_CHOSEN ? choice == CHOSEN_ON : chosen.on && is_listed(step);
    return chosen;
}

void selection_before_step(int64_t step, enum step_certainty certainty)
{
    if (atomic_flag_test_and_set(&is_choosing))
        return;
    /* Until its first steps are over, the shapes of such a job are sampled in windows of ops. */
    bool samples_shapes = certainty != STEP_PROVISIONAL || step >= BUDGET_FIRST_STEPS;
    if (samples_shapes && shape_sampling_end_step())
        selection_note_new_name();
    struct tape_ops chosen = choice_for(step, certainty);
    is_step_selected = chosen.on;
    reason = (int)chosen.reason;
    if (samples_shapes)
        shape_sampling_before_step(is_step_selected,
                                   step >= BUDGET_FIRST_STEPS && certainty != STEP_EXACT);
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
    shape_sampling_in_step(is_step_selected, is_capturing);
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

void selection_note_peak(int64_t bytes)
{
    static _Atomic int64_t noted;
    if (bytes <= noted + noted / PEAK_FRACTION)
        return;
    noted = bytes;
    long_step_at = INT64_MAX;
    if (!selection_wants_ops())
        switch_on_by_budget();
}

int64_t selection_step_ns(void)
{
    return atomic_load_explicit(&usual_step_ns, memory_order_relaxed);
}

void selection_check_progress(void)
{
    if (tape_now() > overdue_at)
        switch_on_by_budget();
}

bool selection_step_is_long(void)
{
    return atomic_load_explicit(&launches, memory_order_relaxed) >
           atomic_load_explicit(&long_step_at, memory_order_relaxed);
}

void selection_judge_long_step(void)
{
    struct budget_signs signs = {0};
    read_gpu_signs(&signs);
    long_step_at = launches + LAUNCHES_JUDGED;
    int64_t covered_ns =
        signs.gpu_covered_ns - atomic_exchange(&judged_covered_ns, signs.gpu_covered_ns);
    int64_t idle_ns = signs.gpu_idle_ns - atomic_exchange(&judged_idle_ns, signs.gpu_idle_ns);
    /* The step may well be worth its ops, so only a GPU that clearly waits counts. */
    if (!selection_is_by_budget() || idle_ns <= covered_ns / LONG_STEP_FACTOR)
        return;
    is_step_selected = false;
    reason = TAPE_OPS_BY_BUDGET;
    selection_in_step();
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
    if (!selection_wants_ops())
        switch_on_by_budget();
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
