/* Which steps the budget gives ops, in made-up jobs whose true cost is known. */
#include "host_timers/budget.h"
#include "tests/unit/unit.h"

#include <string.h>

enum {
    STEPS = 40000,
    LATE = 5000,
    MS = 1000000,
};

struct job {
    double share;
    int64_t host_ns, cost_ns,
        gpu_ns; /* A step takes the longer of the host's time and the GPU's. */
    int noise_percent;
    uint32_t seed;
    bool is_approximate;
    int64_t slow_step, peak_step, new_kernel_step, gpu_bound_from;
    int stall_every;
};

static bool has_ops[STEPS];

/* Returns what ops have added to the steps after the first ones, as a share of their time. */
static double run(struct job job)
{
    struct budget budget = {.share = job.share ? job.share : 0.01};
    struct budget_signs signs = {.time = MS, .is_approximate = job.is_approximate};
    double added = 0, plain = 0;
    for (signs.step = 1; signs.step < STEPS; signs.step++) {
        int64_t step = signs.step;
        has_ops[step] = budget_choose(&budget, &signs).on;
        job.seed = job.seed * 1664525 + 1013904223;
        int64_t host_ns =
            job.host_ns + job.host_ns * (job.seed >> 16) / 65536 * job.noise_percent / 100;
        if (step == job.slow_step || (job.stall_every && step % job.stall_every == 0))
            host_ns *= step == job.slow_step ? 50 : 5;
        int64_t gpu_ns = step >= job.gpu_bound_from ? job.gpu_ns : 0;
        int64_t without = host_ns > gpu_ns ? host_ns : gpu_ns;
        host_ns += has_ops[step] ? job.cost_ns : 0;
        int64_t ns = host_ns > gpu_ns ? host_ns : gpu_ns;
        signs.time += ns;
        signs.launches += job.gpu_ns ? 100 : 0;
        signs.gpu_covered_ns += job.gpu_ns ? ns : 0;
        signs.gpu_idle_ns += job.gpu_ns ? ns - gpu_ns : 0;
        signs.peak_bytes += step == 1 || step == job.peak_step ? MS : 0;
        signs.names += step == job.new_kernel_step;
        added += step >= BUDGET_FIRST_STEPS ? (double)(ns - without) : 0;
        plain += step >= BUDGET_FIRST_STEPS ? (double)without : 0;
    }
    return added / plain;
}

static int count_with_ops(int first, int end)
{
    int count = 0;
    for (int step = first; step < end; step++)
        count += has_ops[step];
    return count;
}

static void the_sample_uses_its_budget_and_no_more(void **state)
{
    (void)state;
    const int64_t costs[] = {MS / 20, MS / 3, MS, (int64_t)5 * MS};
    const double shares[] = {0.005, 0.01, 0.03};
    for (int i = 0; i < 48; i++) {
        struct job job = {shares[i % 3],
                          MS,
                          costs[i / 3 % 4],
                          MS / 10,
                          .noise_percent = i / 12 % 2 * 30,
                          .seed = i,
                          .is_approximate = i / 24};
        double share = run(job);
        assert_int_equal(count_with_ops(1, BUDGET_FIRST_STEPS), BUDGET_FIRST_STEPS - 1);
        assert_true(share <= job.share);
        assert_true(share > job.share / 8);
        assert_true(count_with_ops(STEPS / 2, STEPS) > 0);
    }
}

static void the_sample_keeps_in_step_with_no_period(void **state)
{
    (void)state;
    run((struct job){.share = 0.05, .host_ns = MS, .cost_ns = MS / 3});
    int all = count_with_ops(BUDGET_FIRST_STEPS, STEPS);
    for (int period = 2; period <= 64; period++) {
        int counts[64] = {0};
        for (int step = BUDGET_FIRST_STEPS; step < STEPS; step++)
            counts[step % period] += has_ops[step];
        for (int phase = 0; phase < period; phase++)
            assert_in_range(counts[phase] * period, all / 2, all * 3 / 2);
    }
}

static void a_busy_gpu_gets_ops_in_every_step(void **state)
{
    (void)state;
    struct job job = {
        .host_ns = MS, .cost_ns = MS / 3, .gpu_ns = (int64_t)10 * MS, .noise_percent = 30};
    run(job);
    assert_int_equal(count_with_ops(1, STEPS), STEPS - 1);
    job.gpu_bound_from = LATE;
    run(job);
    assert_true(count_with_ops(BUDGET_FIRST_STEPS, LATE) < LATE / 20);
    assert_int_equal(count_with_ops(LATE + 100, STEPS), STEPS - LATE - 100);
}

static void a_gpu_that_is_busy_only_without_ops_keeps_to_the_budget(void **state)
{
    (void)state;
    assert_true(run((struct job){.host_ns = MS, .cost_ns = MS / 2, .gpu_ns = MS + MS / 20}) <=
                0.01);
}

static void ops_that_cost_little_are_in_most_steps_but_still_measured(void **state)
{
    (void)state;
    run((struct job){.host_ns = (int64_t)100 * MS, .cost_ns = MS / 3});
    assert_in_range(count_with_ops(LATE, STEPS), (STEPS - LATE) * 9 / 10, (STEPS - LATE) * 19 / 20);
}

static void a_surprise_brings_ops_even_among_routine_stalls(void **state)
{
    (void)state;
    const struct job usual = {
        .host_ns = MS, .cost_ns = MS / 3, .gpu_ns = MS / 10, .stall_every = 7};
    run(usual);
    assert_int_equal(count_with_ops(LATE + 1, LATE + 4), 0);
    for (int kind = 0; kind < 3; kind++) {
        struct job job = usual;
        *(kind == 0 ? &job.slow_step : kind == 1 ? &job.peak_step : &job.new_kernel_step) = LATE;
        assert_true(run(job) <= 0.01);
        assert_int_equal(count_with_ops(LATE + 1, LATE + 4), 3);
    }
}

/* Otherwise each rank's sample would hold up all the others. */
static void ranks_with_different_costs_share_their_sampled_steps(void **state)
{
    (void)state;
    static bool of_cheaper_rank[STEPS];
    run((struct job){.host_ns = MS, .cost_ns = MS / 10});
    memcpy(of_cheaper_rank, has_ops, sizeof(has_ops));
    run((struct job){.host_ns = MS, .cost_ns = MS / 2});
    int shared = 0;
    for (int step = LATE; step < STEPS; step++)
        shared += has_ops[step] && of_cheaper_rank[step];
    assert_true(shared > 0);
    assert_int_equal(shared, count_with_ops(LATE, STEPS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_uses_its_budget_and_no_more),
        cmocka_unit_test(the_sample_keeps_in_step_with_no_period),
        cmocka_unit_test(a_busy_gpu_gets_ops_in_every_step),
        cmocka_unit_test(a_gpu_that_is_busy_only_without_ops_keeps_to_the_budget),
        cmocka_unit_test(ops_that_cost_little_are_in_most_steps_but_still_measured),
        cmocka_unit_test(a_surprise_brings_ops_even_among_routine_stalls),
        cmocka_unit_test(ranks_with_different_costs_share_their_sampled_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
