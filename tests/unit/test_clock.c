#include "cupti/clock.h"
#include "tests/unit/unit.h"

#define SECOND INT64_C(1000000000)
#define EPOCH (1700000000 * SECOND)

/* Sampled at 10, 11, 12 and 13 s. Between 11 and 12, CUPTI's clock jumps by `step`. */
static struct clock_history stepped_by(int64_t step)
{
    struct clock_history history = {0};
    for (int64_t time = 10 * SECOND; time <= 13 * SECOND; time += SECOND)
        clock_history_add(&history, time, EPOCH + time + (time > 11 * SECOND ? step : 0));
    return history;
}

static void assert_converts(const struct clock_history *history, int64_t start, int64_t start_step,
                            int64_t end, int64_t end_step)
{
    int64_t actual = 0, duration = 0;
    assert_true(clock_convert(history, EPOCH + start + start_step, EPOCH + end + end_step, &actual,
                              &duration));
    assert_int_equal(actual, start);
    assert_int_equal(duration, end - start);
}

TEST(work_before_across_and_after_a_step_keeps_its_times)
{
    for (int64_t step = -60 * SECOND; step <= 60 * SECOND; step += 60 * SECOND) {
        struct clock_history history = stepped_by(step);
        assert_converts(&history, 10 * SECOND + 5, 0, 10 * SECOND + 9, 0);
        assert_converts(&history, 10 * SECOND + 5, 0, 12 * SECOND + 9, step);
        assert_converts(&history, 12 * SECOND + 5, step, 12 * SECOND + 9, step);
    }
}

TEST(impossible_times_are_refused)
{
    struct clock_history history = stepped_by(0);
    int64_t start, duration, now = EPOCH + 12 * SECOND;
    assert_false(clock_convert(&history, 0, 0, &start, &duration));
    assert_false(clock_convert(&history, now, 0, &start, &duration));
    assert_false(clock_convert(&history, now, now - 1, &start, &duration));
    assert_false(clock_convert(&history, now, now + 100000 * SECOND, &start, &duration));
    assert_false(clock_convert(&history, 12345, 23456, &start, &duration));
    assert_false(clock_convert(&history, UINT64_MAX, UINT64_MAX, &start, &duration));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_before_across_and_after_a_step_keeps_its_times),
        cmocka_unit_test(impossible_times_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
