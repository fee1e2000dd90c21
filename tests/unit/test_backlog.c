/* When the agent gives up on a kernel that holds back later records. */
#include "cupti/backlog.h"
#include "tests/unit/unit.h"

#define TENTH_NS INT64_C(100000000)

/* How a job goes on, for each tenth of a second. */
struct job {
    int64_t lent, returned; /* buffers */
    int64_t buffer_bytes;
    int launching_tenths; /* after these it only waits */
};

/* The whole seconds until the first forced flush, or -1 if an hour has none. */
static int seconds_until_forced(struct job job)
{
    struct backlog_watch watch = {0};
    struct backlog now = {.time = 5000 * TENTH_NS, .oldest_serial = 1, .newest_serial = 1};
    for (int tenth = 0; tenth < 36000; tenth++, now.time += TENTH_NS) {
        now.bytes = (now.newest_serial - now.oldest_serial + 1) * job.buffer_bytes;
        if (backlog_needs_forced_flush(&watch, now))
            return tenth / 10;
        now.newest_serial += tenth < job.launching_tenths ? job.lent : 0;
        now.oldest_serial += job.returned;
    }
    return -1;
}

static void a_job_that_goes_on_is_helped_soon(void **state)
{
    (void)state;
    assert_int_equal(seconds_until_forced((struct job){1, 0, 4096, INT32_MAX}), 20);
}

static void a_job_that_waits_keeps_the_kernels_time_for_minutes(void **state)
{
    (void)state;
    assert_int_equal(seconds_until_forced((struct job){1, 0, 4096, 150}), 540);
}

static void a_flood_is_cleared_before_records_are_dropped(void **state)
{
    (void)state;
    assert_int_equal(seconds_until_forced((struct job){8, 0, 256 << 10, INT32_MAX}), 6);
}

static void a_deep_queue_that_moves_is_left_alone(void **state)
{
    (void)state;
    assert_int_equal(seconds_until_forced((struct job){2, 1, 256 << 10, INT32_MAX}), -1);
}

static void launches_right_after_a_long_wait_force_nothing(void **state)
{
    (void)state;
    struct backlog_watch watch = {0};
    for (int64_t tenth = 0; tenth < 310; tenth++) {
        int64_t newest = tenth < 300 ? 1 : 100 * (tenth - 299);
        struct backlog now = {tenth * TENTH_NS, 1, newest, newest * 4096};
        assert_false(backlog_needs_forced_flush(&watch, now));
    }
}

static void a_host_that_only_runs_ahead_is_left_alone(void **state)
{
    (void)state;
    assert_int_equal(seconds_until_forced((struct job){1, 0, 1024, 300}), 540);
}

static void an_idle_job_is_left_alone(void **state)
{
    (void)state;
    struct backlog_watch watch = {0};
    for (int64_t time = 0; time < 36000 * TENTH_NS; time += TENTH_NS)
        assert_false(backlog_needs_forced_flush(&watch, (struct backlog){time, INT64_MAX, 7, 0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_goes_on_is_helped_soon),
        cmocka_unit_test(a_job_that_waits_keeps_the_kernels_time_for_minutes),
        cmocka_unit_test(a_flood_is_cleared_before_records_are_dropped),
        cmocka_unit_test(a_deep_queue_that_moves_is_left_alone),
        cmocka_unit_test(launches_right_after_a_long_wait_force_nothing),
        cmocka_unit_test(a_host_that_only_runs_ahead_is_left_alone),
        cmocka_unit_test(an_idle_job_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
