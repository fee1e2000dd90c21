#include "host_timers/budget.h"

#include <stdlib.h>
#include <sys/param.h>

#define SURPRISE_SHARE 0.25 /* of the budget; the sample has the rest */
/* Ops add up to a half to the host's time, so a third of the GPU's idle time can be theirs. */
#define SHARE_OF_HOST_TIME (1 / 3.0)
#define SLOW_FACTOR 1.5 /* over the usual step */
#define RECORD_FACTOR                                                                              \
    1.25 /* over the longest recent one, so that a routine stall is no surprise                    \
          */

enum {
    BURST_STEPS = 2,
    /* At level N, one burst in 2 to the N has ops. At level 0 one in 16 has none, as a control. */
    CONTROL_LEVEL = 4,
    HIGHEST_LEVEL = 12,
    /* Right after the first steps, bursts come on credit, so that a short job learns its cost. */
    EARLY_LEVEL = 3,
    LAST_EARLY_STEP = 175,
    FEWEST_TRIALS = 4,

    SURPRISE_STEPS = 3,
    /* A busy machine makes many slow steps, which must leave credit for the rarer surprises. */
    MOST_DEBT_FOR_SLOWNESS = SURPRISE_STEPS,
    MOST_DEBT_FOR_CHANGE = 4 * SURPRISE_STEPS,
    MOST_SAVED_STEPS = 4 * BURST_STEPS,
    STEPS_TO_ADAPT = 16,
    STEPS_TO_FORGET = 256,

    SHORTEST_WINDOW_NS = 1000000,
    WINDOWS_JUDGED = 16,
    MOST_IDLE_WINDOWS = 4,
    MOST_PATIENCE = 1 << 16,
};

/* qsort() may allocate. */
static int64_t median_of(const int64_t *values, int64_t count)
{
    int64_t sorted[BUDGET_TRIAL_MEMORY] = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t place = i;
        for (; place && sorted[place - 1] > values[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = values[i];
    }
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

static int64_t root_of(int64_t count)
{
    int64_t root = 1;
    while ((root + 1) * (root + 1) <= count)
        root++;
    return root;
}

/* The median difference plus two standard errors, each about twice the median deviation over the
 * root of the count. Where steps vary widely, the noise counts as half a step at most. */
static void add_trial(struct budget *budget)
{
    const struct budget_run *with = &budget->runs[true], *without = &budget->runs[false];
    budget->differences[budget->trials++ % BUDGET_TRIAL_MEMORY] =
        median_of(with->ns, MIN(with->steps, BUDGET_RUN_MEMORY)) -
        median_of(without->ns, MIN(without->steps, BUDGET_RUN_MEMORY));
    int64_t count = MIN(budget->trials, BUDGET_TRIAL_MEMORY), deviations[BUDGET_TRIAL_MEMORY];
    int64_t median = median_of(budget->differences, count);
    for (int64_t i = 0; i < count; i++)
        deviations[i] = llabs(budget->differences[i] - median);
    double noise = 4.0 * (double)median_of(deviations, count) / (double)root_of(count);
    budget->cost_ns = (double)MAX(median, 1) + MIN(noise, budget->usual_ns / 2);
}

static void add_time(struct budget *budget, int64_t ns)
{
    struct budget_run *run = &budget->runs[budget->choice.on];
    run->ns[run->steps++ % BUDGET_RUN_MEMORY] = ns;
    if (run->steps == BURST_STEPS && budget->runs[!budget->choice.on].steps >= BURST_STEPS)
        add_trial(budget);
    budget->usual_ns =
        (double)median_of(run->ns, MIN(run->steps, BUDGET_RUN_MEMORY)) / STEPS_TO_ADAPT +
        (budget->usual_ns ? budget->usual_ns : (double)ns) * (STEPS_TO_ADAPT - 1) / STEPS_TO_ADAPT;
    budget->longest_ns = MAX((double)ns, budget->longest_ns * (1 - 1.0 / STEPS_TO_FORGET));
}

static double cost_of_a_step(const struct budget *budget)
{
    double assumed = budget->trials < FEWEST_TRIALS ? budget->usual_ns * SHARE_OF_HOST_TIME : 0;
    return MAX(MAX(budget->cost_ns, assumed), 1);
}

/* A GPU may be busy only as long as ops are off. So each time that they prove too much for it, it
 * must be busy for longer before they are tried again. */
static void watch_gpu(struct budget *budget, const struct budget_signs *signs)
{
    struct budget_cover *cover = &budget->cover;
    double covered = (double)(signs->gpu_covered_ns - cover->covered_ns);
    if (covered < MAX(2 * budget->usual_ns, SHORTEST_WINDOW_NS))
        return;
    double idle = (double)(signs->gpu_idle_ns - cover->idle_ns);
    bool is_idle = idle * SHARE_OF_HOST_TIME > budget->share * covered;
    cover->covered_ns = signs->gpu_covered_ns;
    cover->idle_ns = signs->gpu_idle_ns;
    cover->idle_windows = (cover->idle_windows << 1 | is_idle) & ((1U << WINDOWS_JUDGED) - 1);
    cover->busy_streak = is_idle ? 0 : cover->busy_streak + 1;
    if (cover->is_exposed) {
        cover->is_exposed = cover->busy_streak < cover->patience;
        cover->windows_hidden = 0;
    } else if (__builtin_popcount(cover->idle_windows) > MOST_IDLE_WINDOWS) {
        cover->is_exposed = true;
        cover->patience = cover->windows_hidden < cover->patience
                              ? MIN(8 * cover->patience, MOST_PATIENCE)
                              : WINDOWS_JUDGED;
    } else {
        cover->windows_hidden++;
    }
}

/* Whether the step that has just ended was slow, set a new peak or launched other work, and there
 * is credit for a look at the next ones. */
static bool is_surprise(struct budget *budget, const struct budget_signs *signs, int64_t ns)
{
    int64_t launches = signs->launches - budget->last.launches;
    bool is_slow = (double)ns > SLOW_FACTOR * (budget->usual_ns + budget->cost_ns) &&
                   (double)ns > RECORD_FACTOR * budget->longest_ns;
    bool has_new_peak = signs->peak_bytes > budget->noted_peak + budget->noted_peak / 100;
    bool has_changed = signs->names > budget->last.names ||
                       launches > budget->most_launches + budget->most_launches / 16 ||
                       launches < budget->fewest_launches - budget->fewest_launches / 16;
    budget->noted_peak = has_new_peak ? signs->peak_bytes : budget->noted_peak;
    budget->most_launches = MAX(budget->most_launches, launches);
    budget->fewest_launches = MIN(budget->fewest_launches, launches);
    return (is_slow && budget->surprise_debt <= MOST_DEBT_FOR_SLOWNESS) ||
           ((has_new_peak || has_changed) && budget->surprise_debt <= MOST_DEBT_FOR_CHANGE);
}

/* The time of a step pays off what earlier ones have cost. */
static void earn(struct budget *budget, int64_t ns)
{
    double steps = budget->share * (double)ns / cost_of_a_step(budget);
    budget->surprise_debt = MAX(budget->surprise_debt - steps * SURPRISE_SHARE, 0);
    budget->sample_debt =
        MAX(budget->sample_debt - steps * (1 - SURPRISE_SHARE), -MOST_SAVED_STEPS);
}

static void note_step(struct budget *budget, const struct budget_signs *signs)
{
    enum {
        LAST_WARM_UP_STEP = 5
    };
    int64_t ns = signs->time - budget->last.time;
    if (budget->last.step <= LAST_WARM_UP_STEP || !budget->usual_ns) {
        budget->usual_ns = budget->longest_ns = (double)ns;
        budget->fewest_launches = budget->most_launches = signs->launches - budget->last.launches;
    }
    bool is_first = signs->step < BUDGET_FIRST_STEPS;
    if (!is_first)
        earn(budget, ns);
    if (is_surprise(budget, signs, ns) && !is_first && !budget->surprise_left)
        budget->surprise_left = SURPRISE_STEPS + signs->is_approximate;
    add_time(budget, ns);
    watch_gpu(budget, signs);
}

static uint64_t scrambled(uint64_t number)
{
    number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
    return number ^ number >> 31;
}

/* Neighbouring bursts toss a coin, then the neighbouring winners, and so on. So exactly one in
 * each 2 to the `level` is drawn, at a random place that keeps in step with nothing. The coins are
 * the same in every process, and a higher level draws only what a lower one does. So ranks that
 * wait for each other pay for their ops in the same steps. */
static bool is_drawn(int64_t burst, int level)
{
    for (int round = 1; round <= level; round++) {
        uint64_t match = (uint64_t)burst >> round;
        if ((scrambled(match * HIGHEST_LEVEL + round) ^ (uint64_t)burst >> (round - 1)) & 1)
            return false;
    }
    return true;
}

static int level_for(const struct budget *budget, int burst_steps)
{
    double affordable = budget->share * (1 - SURPRISE_SHARE) * budget->usual_ns;
    double cost = cost_of_a_step(budget) * burst_steps / BURST_STEPS;
    int level = 0;
    while (level < HIGHEST_LEVEL && cost / (1 << level) > affordable)
        level++;
    return level;
}

static bool is_in_sample(struct budget *budget, const struct budget_signs *signs)
{
    int burst_steps = BURST_STEPS + signs->is_approximate;
    int64_t burst = signs->step / BURST_STEPS;
    int level = level_for(budget, burst_steps);
    bool is_early = signs->step <= LAST_EARLY_STEP;
    if (!level && !is_early)
        return !is_drawn(signs->step / burst_steps, CONTROL_LEVEL);
    if (signs->step % BURST_STEPS == 0 && (is_early || budget->sample_debt <= 0) &&
        is_drawn(burst, is_early ? MAX(MIN(level, EARLY_LEVEL), 1) : level))
        budget->burst_left = burst_steps;
    if (!budget->burst_left)
        return false;
    budget->burst_left--;
    budget->sample_debt++;
    return true;
}

static struct tape_ops choice_for(struct budget *budget, const struct budget_signs *signs)
{
    bool is_hidden = signs->launches > budget->last.launches && !budget->cover.is_exposed;
    if (signs->step < BUDGET_FIRST_STEPS || is_hidden) {
        budget->surprise_left = budget->burst_left = 0;
        return (struct tape_ops){true, TAPE_OPS_BY_BUDGET};
    }
    if (!budget->surprise_left)
        return (struct tape_ops){is_in_sample(budget, signs), TAPE_OPS_AT_RANDOM};
    budget->surprise_left--;
    budget->surprise_debt++;
    budget->burst_left = 0;
    return (struct tape_ops){true, TAPE_OPS_BY_BUDGET};
}

struct tape_ops budget_choose(struct budget *budget, const struct budget_signs *signs)
{
    if (budget->last.time)
        note_step(budget, signs);
    else
        budget->cover =
            (struct budget_cover){signs->gpu_covered_ns, signs->gpu_idle_ns, 0, 0, 0, 0, false};
    struct tape_ops choice = choice_for(budget, signs);
    if (choice.on != budget->choice.on)
        budget->runs[choice.on].steps = 0;
    budget->last = *signs;
    return budget->choice = choice;
}
