#include "host_timers/iterations.h"

static void count_step(void *context, int64_t time)
{
    (void)time;
    ((struct iterations *)context)->first_step++;
}

void iterations_restart(struct iterations *iterations, int64_t step)
{
    iterations->first_step = step;
    iterations->closer.count = iterations->turn_count = 0;
    cycle_clear(&iterations->cycle);
}

static const struct optimizer_turn *add_to_turn(struct iterations *iterations, int64_t key)
{
    int index = 0;
    while (index < iterations->turn_count && iterations->turns[index].key != key)
        index++;
    if (index == ITERATIONS_MAX_OPTIMIZERS)
        index = --iterations->turn_count;
    if (index == iterations->turn_count)
        iterations->turns[iterations->turn_count++] = (struct optimizer_turn){key, 0};
    iterations->turns[index].count++;
    return &iterations->turns[index];
}

static int64_t take_turn(struct iterations *iterations, int64_t key)
{
    const struct optimizer_turn *turn = add_to_turn(iterations, key);
    /* The closer has stopped, or steps only now and then. */
    if (turn->count > CYCLE_MAX_RUN)
        iterations->closer = (struct optimizer_turn){key, 1};
    if (key == iterations->closer.key && turn->count >= iterations->closer.count) {
        iterations->first_step++;
        iterations->turn_count = 0;
    }
    return iterations->first_step;
}

int64_t iterations_add(struct iterations *iterations, int64_t key)
{
    struct cycle *cycle = &iterations->cycle;
    if (iterations_take_turns(iterations))
        return take_turn(iterations, key);
    if (cycle_comes_back(cycle, key))
        iterations->closer =
            (struct optimizer_turn){cycle->keys[cycle->count - 1], cycle_last_run(cycle)};
    cycle->on_end = count_step;
    cycle->context = iterations;
    cycle_add(cycle, key, 0);
    if (iterations_take_turns(iterations))
        return take_turn(iterations, key);
    /* Each step of a lone optimizer is an iteration, and those of several are one together. */
    return iterations->first_step + (cycle_last_run(cycle) == cycle->count ? cycle->count : 1);
}
