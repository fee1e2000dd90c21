/* When records arrive makes no difference within the horizon, and is counted beyond it. */
#include "profile/reducer/reducer.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

enum {
    STEPS = 30,
    OPS_PER_STEP = 12,
    THREADS = 3,
    SEEDS = 25
};

static struct script training_run(void)
{
    struct script s = script_new();
    uint64_t seed = 7;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < OPS_PER_STEP; i++) {
            s.thread = 1 + pick(&seed, THREADS);
            int64_t op = script_begin(&s, TAPE_SPAN_OP, i % 2 ? "aten::mm" : "aten::relu");
            int64_t bytes = 1 + pick(&seed, 999), block = script_allocate(&s, bytes);
            int64_t call = script_call(&s, step % 3 ? TAPE_CALL_LAUNCH : TAPE_CALL_COPY);
            for (int part = step % 3 ? 1 : 3; part > 0; part--)
                script_kernel(&s, call, "kernel", s.now + pick(&seed, 90000), pick(&seed, 9000));
            script_end(&s, op);
            if (pick(&seed, 4))
                script_free(&s, block, bytes);
        }
        script_span(&s, TAPE_SPAN_LABEL, "Optimizer.step#SGD.step");
        s.now += REDUCER_HORIZON_NS / 7;
    }
    return s;
}

static int by_thread_and_time(const void *a, const void *b)
{
    const struct tape_record *x = a, *y = b;
    return x->thread != y->thread ? ORDER(x->thread, y->thread) : ORDER(x->time, y->time);
}

/* Delays each device record, then interleaves the threads at random, with true watermarks. */
static struct tape_record *scrambled(const struct script *script, uint64_t seed)
{
    struct tape_record *sorted = NULL, *result = NULL;
    array_for_each (record, script->records) {
        arrput(sorted, *record);
        if (record->kind == TAPE_WORK)
            arrlast(sorted).time += pick(&seed, REDUCER_HORIZON_NS / TICK) * TICK;
    }
    array_sort(sorted, by_thread_and_time);
    int64_t next[THREADS + 1] = {0}, end[THREADS + 1] = {0};
    for (int64_t i = 0, thread = 0; i < arrlen(sorted); end[thread] = ++i) {
        if (i && sorted[i].thread != sorted[i - 1].thread)
            next[++thread] = i;
    }
    for (int64_t watermark = 0; watermark != INT64_MAX;) {
        int64_t thread = pick(&seed, THREADS + 1);
        for (int64_t count = pick(&seed, 60); count && next[thread] < end[thread]; count--)
            arrput(result, sorted[next[thread]++]);
        watermark = INT64_MAX;
        for (thread = 0; thread <= THREADS; thread++)
            watermark =
                next[thread] < end[thread] ? MIN(watermark, sorted[next[thread]].time) : watermark;
        if (watermark != INT64_MAX)
            arrput(result, ((struct tape_record){TAPE_WATERMARK, .time = watermark}));
    }
    arrfree(sorted);
    return result;
}

static void assert_same_bytes(const void *a, const void *b, int64_t count_a, int64_t count_b,
                              size_t size)
{
    assert_true(count_a > 0);
    assert_int_equal(count_a, count_b);
    assert_memory_equal(a, b, count_a * size);
}

#define assert_same_rows(a, b) assert_same_bytes(a, b, arrlen(a), arrlen(b), sizeof(*(a)))

TEST(any_arrival_order_within_the_horizon_gives_the_same_profile)
{
    struct script s = training_run();
    struct profile *expected = script_reduce_these(&s, s.records);
    assert_int_equal(arrlen(expected->steps), STEPS);
    assert_int_equal(expected->totals.count[TAPE_KERNEL], STEPS / 3 * 5 * OPS_PER_STEP);
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct tape_record *records = scrambled(&s, seed);
        struct profile *actual = script_reduce_these(&s, records);
        assert_int_equal(arrlen(actual->losses), 0);
        assert_same_rows(actual->steps, expected->steps);
        assert_same_rows(actual->step_devices, expected->step_devices);
        assert_same_rows(actual->node_totals, expected->node_totals);
        assert_same_rows(actual->time_totals, expected->time_totals);
        assert_same_rows(actual->devices, expected->devices);
        assert_same_rows(actual->ops, expected->ops);
        assert_same_rows(actual->memory, expected->memory);
        assert_same_rows(actual->held_blocks, expected->held_blocks);
        for (int64_t step = 0; step < STEPS; step++)
            assert_same_rows(actual->kept[step].work, expected->kept[step].work);
        profile_free(actual);
        arrfree(records);
    }
    profile_free(expected);
    script_discard(&s);
}

static struct profile *deliver_after(int64_t delay, int busy_ops)
{
    struct script s = script_new();
    int64_t call = script_call(&s, TAPE_CALL_LAUNCH), start = s.now;
    int64_t end = script_add(&s, TAPE_STEP_MARK)->time;
    for (int i = 0; i < busy_ops; i++)
        script_span(&s, TAPE_SPAN_OP, "aten::add");
    s.now = end + delay - 2 * TICK;
    script_add(&s, TAPE_STEP_MARK);
    script_kernel(&s, call, "kernel", start, 5);
    return script_reduce(&s);
}

TEST(a_record_is_late_only_past_the_horizon_in_a_busy_job_or_much_later_in_an_idle_one)
{
    enum {
        BUSY = 300000
    };
    const struct {
        int64_t delay;
        int busy_ops;
        bool is_late;
    } cases[] = {
        {REDUCER_HORIZON_NS, BUSY, false},
        {REDUCER_HORIZON_NS + 2 * TICK, BUSY, true},
        {50 * REDUCER_HORIZON_NS, 0, false},
        {70 * REDUCER_HORIZON_NS, 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile *profile = deliver_after(cases[i].delay, cases[i].busy_ops);
        assert_int_equal(lost(profile, "late_device_records"), cases[i].is_late);
        assert_int_equal(profile->steps[0].lacks_kernels, cases[i].is_late);
        assert_int_equal(profile->steps[0].device_events, !cases[i].is_late);
        assert_int_equal(profile->totals.count[TAPE_KERNEL], 1);
        profile_free(profile);
    }
}

TEST(a_host_record_behind_a_watermark_is_counted)
{
    struct script s = script_new();
    script_span(&s, TAPE_SPAN_OP, "aten::mm");
    script_span(&s, TAPE_SPAN_OP, "aten::mm");
    s.thread = 2;
    script_add(&s, TAPE_STEP_MARK)->time -= 4 * TICK;
    struct profile *profile = script_reduce(&s);
    assert_int_equal(lost(profile, "late_host_records"), 1);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_arrival_order_within_the_horizon_gives_the_same_profile),
        cmocka_unit_test(
            a_record_is_late_only_past_the_horizon_in_a_busy_job_or_much_later_in_an_idle_one),
        cmocka_unit_test(a_host_record_behind_a_watermark_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
