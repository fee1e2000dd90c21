#include "profile/analysis/usual_step.h"

#include "profile/base/map.h"

#define SHORTEST_ONE_OFF_NS 10000000

enum {
    /* Graph capture, autotuning and recompiling for a second shape are over by then. */
    LAST_WARM_UP_STEP = 5,
    /* What is left out lost this many times as much as any other step, */
    STANDS_OUT_FACTOR = 4,
    /* and this share of all steps' time. */
    LEAST_PERCENT = 5,
    MOST_ONE_OFF_STRETCHES = 2,
    LEAST_FIRST_USES_PERCENT = 1,
    COMPUTE_BOUND_PERCENT = 85,
};

struct loss_of_step {
    int64_t number, ns; /* `ns` is the time in which the GPU does not compute, less its median. */
};

/* Returns the losses of the unmerged steps, which include the first and the two worst. */
static struct loss_of_step *losses_of(const struct time_split *split)
{
    struct loss_of_step *losses = NULL;
    struct sample *times = time_split_bins(split, BIN_LOSS);
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (step->merged_count || !time_split_covers(split, step, &row))
            continue;
        arrput(times, ((struct sample){step_device_loss(&row), 1}));
        arrput(losses, ((struct loss_of_step){step->number, arrlast(times).value}));
    }
    int64_t median = samples_median(times);
    array_for_each (loss, losses)
        loss->ns -= median;
    arrfree(times);
    return losses;
}

/* Finds the stall among the steps from `first` on, and returns the largest loss of the others. */
static int64_t find_stall(const struct loss_of_step *losses, int64_t first, int64_t least_ns,
                          const struct loss_of_step **stall)
{
    const struct loss_of_step *worst = &losses[first];
    int64_t second = 0;
    for (const struct loss_of_step *loss = worst + 1; loss <= &arrlast(losses); loss++) {
        second = MAX(second, MIN(worst->ns, loss->ns));
        worst = loss->ns > worst->ns ? loss : worst;
    }
    *stall = worst->ns >= least_ns && worst->ns / STANDS_OUT_FACTOR > second ? worst : NULL;
    return *stall ? second : worst->ns;
}

static void leave_out_one_offs(struct usual_step *usual, const struct time_split *split)
{
    struct loss_of_step *losses = losses_of(split);
    if (!losses)
        return;
    const struct loss_of_step *stall;
    int64_t least_ns = MAX(split->wall_ns / 100 * LEAST_PERCENT, 1), count = 0;
    bool has_start = split->profile->steps->number == 0;
    int64_t most = MIN(split->steps / 3, arrlen(losses) - 1);
    for (int64_t i = 0, sum = 0; has_start && i < most && losses[i].number <= LAST_WARM_UP_STEP;
         i++) {
        sum += losses[i].ns;
        if (sum >= least_ns &&
            losses[i].ns / STANDS_OUT_FACTOR > find_stall(losses, i + 1, least_ns, &stall)) {
            count = i + 1;
            usual->last_warm_up_step = losses[i].number;
            usual->warm_up_ns = sum;
        }
    }
    find_stall(losses, count, least_ns, &stall);
    if (stall) {
        usual->stalled_step = stall->number;
        usual->stall_ns = stall->ns;
    }
    arrfree(losses);
}

bool usual_step_covers(const struct usual_step *usual, const struct time_split *split,
                       const struct step *step, struct step_device *row)
{
    return step->number > usual->last_warm_up_step && step->number != usual->stalled_step &&
           time_split_covers(split, step, row);
}

bool usual_step_is_gpu_bound(const struct usual_step *usual)
{
    return usual->categories[CATEGORY_COMPUTE] >=
           (usual->wall_ns - usual->categories[CATEGORY_PROFILER]) / 100 * COMPUTE_BOUND_PERCENT;
}

enum time_category largest_loss(const int64_t categories[CATEGORY_COUNT])
{
    int largest = CATEGORY_COMMUNICATION;
    for (int category = largest; category < CATEGORY_COUNT; category++)
        largest = categories[category] > categories[largest] ? category : largest;
    return largest;
}

static void average_usual_steps(struct usual_step *usual, const struct time_split *split)
{
    struct step_device row, stalled = {0};
    memset(usual->categories, 0, sizeof(usual->categories));
    usual->steps = usual->wall_ns = 0;
    array_for_each (step, split->profile->steps) {
        if (step->number == usual->stalled_step)
            time_split_covers(split, step, &stalled);
        if (!usual_step_covers(usual, split, step, &row))
            continue;
        usual->steps += step_weight(step);
        for (int category = 0; category < CATEGORY_COUNT; category++)
            usual->categories[category] += row.categories[category];
    }
    usual->steps = MAX(usual->steps, 1);
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        usual->wall_ns += usual->categories[category] /= usual->steps;
        stalled.categories[category] -= usual->categories[category];
    }
    usual->stall_category = largest_loss(stalled.categories);
}

/* With no step 0 to hold the start-up, it shows as long stretches, each at a place of its own. */
static void leave_out_start_up(struct usual_step *usual, const struct time_split *split)
{
    int64_t lost[CATEGORY_COUNT] = {0};
    array_for_each (place, split->places) {
        if (place->part < FIRST_IDLE_PART || place->stretches > MOST_ONE_OFF_STRETCHES ||
            place->ns < SHORTEST_ONE_OFF_NS)
            continue;
        enum time_category category = time_category_of(place->part, place->reason);
        lost[category] += place->ns;
        usual->categories[category] -= place->ns;
        usual->wall_ns -= place->ns;
        usual->stall_ns += place->ns;
    }
    usual->stall_category = largest_loss(lost);
}

/* Returns how much longer the place took in its worst step than in a mean one of the others, or 0
 * if that step does not stand out. */
static int64_t excess_of_worst(const struct time_split *split, const struct time_total *place)
{
    int64_t worst_ns = MIN(place->worst_ns, place->ns);
    int64_t rest_ns = place->ns - worst_ns;
    if (split->steps < 2 || worst_ns / STANDS_OUT_FACTOR <= rest_ns / MAX(place->steps - 1, 1))
        return 0;
    return worst_ns - rest_ns / (split->steps - 1);
}

static bool is_worst_left_out(const struct usual_step *usual, const struct time_total *place)
{
    return place->worst_step <= usual->last_warm_up_step ||
           place->worst_step == usual->stalled_step;
}

/* Returns the nodes that ran in step 0, as keys. */
static struct map nodes_of_set_up(const struct profile *profile)
{
    struct map nodes = {0};
    array_for_each (row, profile->node_totals) {
        if (row->step_class == CLASS_WARM_UP)
            map_put(&nodes, row->node, true);
    }
    return nodes;
}

/* A kernel's first launch loads its module, which takes milliseconds. Most ops have that behind
 * them after step 0, but not an update that GradScaler has skipped there, for example. */
static bool is_first_use(const struct map *set_up, const struct time_total *place)
{
    return place->part == PART_IN_NODE && place->reason == REASON_SLOW_HOST &&
           place->worst_step <= LAST_WARM_UP_STEP && map_size(set_up) &&
           !map_get(set_up, place->node, false);
}

static void leave_out_first_uses(struct usual_step *usual, const struct time_split *split)
{
    struct map set_up = nodes_of_set_up(split->profile);
    int64_t ns = 0;
    array_for_each (place, split->places) {
        if (!is_worst_left_out(usual, place) && is_first_use(&set_up, place))
            ns += excess_of_worst(split, place);
    }
    map_free(&set_up);
    /* They matter only where slow host code would be a finding with them. */
    if (ns <= split->wall_ns / 100 * LEAST_FIRST_USES_PERCENT ||
        usual->categories[CATEGORY_HOST] < usual->wall_ns / 100 * LEAST_PERCENT)
        return;
    int64_t each_ns = MIN(ns / usual->steps, usual->categories[CATEGORY_HOST]);
    usual->categories[CATEGORY_HOST] -= each_ns;
    usual->wall_ns -= each_ns;
    usual->first_uses_ns = ns;
    usual->warm_up_ns += ns;
}

struct time_total *usual_places(const struct usual_step *usual, const struct time_split *split)
{
    struct map set_up = usual->first_uses_ns ? nodes_of_set_up(split->profile) : (struct map){0};
    struct time_total *places = NULL;
    array_for_each (place, split->places) {
        arrput(places, *place);
        if (is_worst_left_out(usual, place) || is_first_use(&set_up, place))
            arrlast(places).ns -= excess_of_worst(split, place);
    }
    map_free(&set_up);
    return places;
}

struct usual_step usual_step_of(const struct time_split *split)
{
    struct usual_step usual = {split->steps, split->mean.wall_ns, .last_warm_up_step = NONE,
                               .stalled_step = NONE};
    memcpy(usual.categories, split->mean.categories, sizeof(usual.categories));
    if (!split->profile->steps)
        leave_out_start_up(&usual, split);
    else if (split->steps >= STEPS_TO_SPARE_ONE)
        leave_out_one_offs(&usual, split);
    if (usual.last_warm_up_step != NONE || usual.stalled_step != NONE)
        average_usual_steps(&usual, split);
    leave_out_first_uses(&usual, split);
    return usual;
}

const struct time_total *usual_place(const struct time_split *split, enum time_category category,
                                     int64_t left_out)
{
    const struct time_total *recurring = array_find(
        place, split->places,
        time_category_of(place->part, place->reason) == category && place->steps > left_out);
    return recurring ?: time_split_place(split, category);
}
