#include "host_timers/iterations.h"

/* As in profile/reducer/cycle.c. */
enum {
    MAX_RUN = 10,
    MAX_SHORTEST_RUN = 2,
};

static int find_run(const struct iterations *iterations, int64_t key)
{
    int index = 0;
    while (index < iterations->run_count && iterations->runs[index].key != key)
        index++;
    return index;
}

static struct optimizer_run *add_to_run(struct iterations *iterations, int64_t key)
{
    int index = find_run(iterations, key);
    if (index == ITERATIONS_MAX_OPTIMIZERS)
        index = --iterations->run_count;
    if (index == iterations->run_count)
        iterations->runs[iterations->run_count++] = (struct optimizer_run){key, 0};
    iterations->runs[index].count++;
    return &iterations->runs[index];
}

/* Of runs that are in no iteration. Single steps in a row make one step. */
static int64_t steps_in(const struct optimizer_run *runs, int count)
{
    int64_t steps = 0;
    for (int i = 0; i < count; i++)
        steps += i && runs[i].count == 1 && runs[i - 1].count == 1 ? 0 : runs[i].count;
    return steps;
}

static void take_lead(struct iterations *iterations, int first)
{
    const struct optimizer_run *runs = iterations->runs;
    bool are_phases = true;
    for (int i = first; i < iterations->run_count; i++)
        are_phases &= runs[i].count > MAX_SHORTEST_RUN;
    iterations->first_step +=
        are_phases ? steps_in(runs, iterations->run_count) : steps_in(runs, first) + 1;
    iterations->closer = runs[iterations->run_count - 1];
    iterations->run_count = 0;
}

static int64_t lead(struct iterations *iterations, int64_t key)
{
    const struct optimizer_run *run = add_to_run(iterations, key);
    /* The closer has stopped, or steps only now and then. */
    if (run->count > MAX_RUN)
        iterations->closer = (struct optimizer_run){key, 1};
    if (key == iterations->closer.key && run->count >= iterations->closer.count) {
        iterations->first_step++;
        iterations->run_count = 0;
    }
    return iterations->first_step;
}

int64_t iterations_add(struct iterations *iterations, int64_t key)
{
    int index = find_run(iterations, key);
    if (!iterations_lead(iterations) && index < iterations->run_count - 1)
        take_lead(iterations, index);
    if (iterations_lead(iterations))
        return lead(iterations, key);

    const struct optimizer_run *run = add_to_run(iterations, key);
    /* A loop of its own, whose last step may yet begin an iteration with others. */
    if (run->count > MAX_RUN || (iterations->is_looping && iterations->run_count == 1)) {
        iterations->first_step += steps_in(iterations->runs, iterations->run_count) - 1;
        iterations->runs[0] = (struct optimizer_run){key, 1};
        iterations->run_count = 1;
        iterations->is_looping = true;
    }
    return iterations->first_step + (iterations->run_count == 1 ? iterations->runs[0].count : 1);
}
