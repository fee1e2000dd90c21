#include "host_timers/shape_sampling.h"

#include "tape/rings.h"

enum {
    FIRST_STEPS = 3, /* after step 0, which has the set-up */
    /* While shapes stay the same, the mean gap between samples doubles from and to these steps. */
    SHORTEST_GAP = 16,
    LONGEST_GAP = 1024,
    /* While they keep changing, it grows with each sample up to this. */
    LONGEST_GAP_AFTER_CHANGE = 50,
    /* Sums vary a little in any job that selects by a mask. */
    CHANGE_PERCENT = 2,
    STEPS_TO_SETTLE = 4, /* with the same new shapes */
    FIRST_WINDOW_OPS = 1 << 17,
    LONGEST_WINDOW_OPS = 1 << 21,
    WINDOWS_BETWEEN_SAMPLES = 30,
};

struct shape_sampling_counts shape_sampling_counts = {.ops_left = FIRST_WINDOW_OPS};

static void (*_Atomic set_framework)(bool on);
static _Atomic bool is_on = true, is_wanted = true, is_in_capture, has_steps, must_restart;
static _Atomic int64_t window_ops = FIRST_WINDOW_OPS;

struct sums {
    uint64_t elements, hashes;
};

/* Only the thread that ends a step uses these, and the step counter lets in one at a time. */
static struct {
    int64_t samples, gap, steps_to_skip;
    int64_t steps_left; /* of the sample, after this one */
    struct sums sampled, last;
    int64_t steps_like_last;
    uint64_t random;
    bool has_seen_change; /* since the last sample */
} plan = {.gap = SHORTEST_GAP};

/* The record goes inside the time in which operands are on, so that it never promises too much. */
static void switch_operands(bool on)
{
    void (*set)(bool) = set_framework;
    if (!set || atomic_exchange(&is_on, on) == on)
        return;
    if (on)
        set(true);
    tape_put(TAPE_OPERANDS, &(struct tape_ops){.on = on});
    if (!on)
        set(false);
}

void shape_sampling_set_switch(void (*set)(bool on))
{
    set_framework = set;
    set(is_on);
    shape_sampling_start();
}

static void switch_nothing(bool on)
{
    (void)on;
}

void shape_sampling_use(void)
{
    if (!set_framework)
        shape_sampling_set_switch(switch_nothing);
}

bool shape_sampling_is_on(void)
{
    return is_on && set_framework;
}

void shape_sampling_start(void)
{
    if (shape_sampling_is_on())
        tape_put(TAPE_OPERANDS, &(struct tape_ops){.on = true});
}

/* Gaps are random, so that samples do not keep in step with something periodic. */
static int64_t random_below(int64_t limit)
{
    plan.random = plan.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(plan.random >> 33) % limit;
}

/* Those of the GPUs speak for a step that made any there. */
static struct sums take_sums(void)
{
    struct sums chosen = {0};
    for (int is_on_gpu = 0; is_on_gpu < 2; is_on_gpu++) {
        struct new_tensors *tensors = &shape_sampling_counts.tensors[is_on_gpu];
        struct sums sums = {atomic_exchange(&tensors->elements, 0),
                            atomic_exchange(&tensors->hashes, 0)};
        chosen = sums.elements ? sums : chosen;
    }
    return chosen;
}

static bool differ(struct sums a, struct sums b)
{
    uint64_t change = a.elements > b.elements ? a.elements - b.elements : b.elements - a.elements;
    return a.hashes != b.hashes || change > a.elements / 100 * CHANGE_PERCENT;
}

static void note_change(void)
{
    int64_t gap =
        plan.samples / 2 < LONGEST_GAP_AFTER_CHANGE ? plan.samples / 2 : LONGEST_GAP_AFTER_CHANGE;
    int64_t steps = random_below(2 * gap + 1);
    plan.steps_to_skip = steps < plan.steps_to_skip ? steps : plan.steps_to_skip;
    plan.gap = SHORTEST_GAP;
    plan.has_seen_change = true;
}

static void note_sample(void)
{
    plan.has_seen_change = false;
    if (++plan.samples < FIRST_STEPS)
        return;
    plan.steps_to_skip = plan.gap / 2 + random_below(plan.gap);
    plan.gap = plan.gap < LONGEST_GAP ? 2 * plan.gap : LONGEST_GAP;
}

bool shape_sampling_end_step(void)
{
    has_steps = true;
    if (atomic_exchange(&must_restart, false)) {
        plan.samples = plan.steps_to_skip = 0;
        plan.gap = SHORTEST_GAP;
    }
    shape_sampling_counts.ops_left = 0;
    struct sums sums = take_sums();
    if (is_wanted)
        plan.sampled = sums;
    else if (!plan.has_seen_change && differ(plan.sampled, sums))
        note_change();
    plan.steps_like_last = differ(plan.last, sums) ? 1 : plan.steps_like_last + 1;
    plan.last = sums;
    if (plan.steps_like_last != STEPS_TO_SETTLE || !differ(plan.sampled, sums))
        return false;
    plan.steps_to_skip = 0;
    return true;
}

void shape_sampling_before_step(bool has_ops, bool is_approximate)
{
    if (has_ops && plan.steps_left-- > 0)
        return;
    is_wanted = has_ops && !plan.steps_to_skip;
    plan.steps_left = is_wanted && is_approximate ? 2 : 0;
    plan.steps_to_skip -= plan.steps_to_skip > 0;
    if (!is_wanted)
        return;
    note_sample();
    switch_operands(true);
}

void shape_sampling_restart(void)
{
    must_restart = true;
}

/* The operands of a captured op give its FLOPs in every replay. */
void shape_sampling_in_step(bool has_ops, bool is_capturing)
{
    is_in_capture = is_capturing;
    switch_operands((is_wanted && has_ops) || is_capturing);
}

void shape_sampling_end_window(void)
{
    if (atomic_exchange(&shape_sampling_counts.ops_left, 0) != 1 || has_steps)
        return;
    is_wanted = !is_wanted;
    if (is_wanted && window_ops < LONGEST_WINDOW_OPS)
        window_ops = 2 * window_ops;
    shape_sampling_counts.ops_left = window_ops * (is_wanted ? 1 : WINDOWS_BETWEEN_SAMPLES);
    switch_operands(is_wanted || is_in_capture);
}
