/* Where steps are cut. */
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

enum {
    MANY = 40
};

static void assert_steps(struct script *script, const int64_t *ends, int count,
                         enum step_rule last_rule)
{
    struct profile *profile = script_reduce(script);
    assert_int_equal(arrlen(profile->steps), count);
    for (int i = 0; i < count; i++) {
        assert_int_equal(profile->steps[i].number, i);
        assert_int_equal(profile->steps[i].end, ends[i]);
    }
    assert_int_equal(arrlast(profile->steps).rule, last_rule);
    profile_free(profile);
}

static int64_t optimize(struct script *s, const char *name)
{
    script_span(s, TAPE_SPAN_OP, "aten::mm");
    script_span(s, TAPE_SPAN_LABEL, name);
    return s->now;
}

TEST(a_step_ends_with_its_last_optimizer)
{
    struct script s = script_new();
    int64_t ends[MANY];
    for (int i = 0; i < MANY; i++) {
        optimize(&s, "Optimizer.step#SGD.step");
        int64_t wrapper = script_begin(&s, TAPE_SPAN_LABEL, "Optimizer.step#Wrapper.step");
        optimize(&s, "Optimizer.step#SGD.step");
        script_end(&s, wrapper);
        ends[i] = s.now;
        optimize(&s, "Optimizer.zero_grad#SGD.zero_grad");
    }
    assert_steps(&s, ends, MANY, RULE_OPTIMIZER);
}

TEST(marks_win_even_if_optimizer_steps_come_first)
{
    struct script s = script_new();
    int64_t ends[3];
    for (int i = 0; i < 3; i++) {
        for (int inner = 0; inner < 5; inner++)
            optimize(&s, "Optimizer.step#SGD.step");
        ends[i] = script_add(&s, TAPE_STEP_MARK)->time;
    }
    optimize(&s, "Optimizer.step#SGD.step");
    assert_steps(&s, ends, 3, RULE_MARKS);
}

TEST(profiler_steps_take_over_and_hand_back)
{
    struct script s = script_new();
    int64_t ends[9];
    for (int i = 0; i < 9; i++) {
        int64_t range = i / 3 == 1 ? script_begin(&s, TAPE_SPAN_STEP, "") : 0;
        if (range)
            arrlast(s.records).span_begin.sequence = i % 3;
        optimize(&s, "Optimizer.step#SGD.step");
        if (range)
            script_end(&s, range);
        ends[i] = s.now;
    }
    assert_steps(&s, ends, 9, RULE_OPTIMIZER);
}

TEST(repeating_ranges_make_steps_without_what_follows_them)
{
    struct script s = script_new();
    int64_t ends[4];
    script_span(&s, TAPE_SPAN_RANGE, "set-up");
    for (int i = 0; i < 4; i++) {
        script_span(&s, TAPE_SPAN_RANGE, "forward");
        int64_t range = script_begin(&s, TAPE_SPAN_RANGE, "backward");
        script_span(&s, TAPE_SPAN_RANGE, "layer");
        script_span(&s, TAPE_SPAN_RANGE, "layer");
        script_end(&s, range);
        ends[i] = s.now;
    }
    script_span(&s, TAPE_SPAN_RANGE, "save");
    assert_steps(&s, ends, 4, RULE_REPEATS);
}

TEST(repeating_graph_launches_make_steps)
{
    struct script s = script_new();
    int64_t ends[4];
    for (int i = 0; i < 4; i++) {
        script_call(&s, TAPE_CALL_GRAPH);
        ends[i] = s.now;
    }
    assert_steps(&s, ends, 4, RULE_REPEATS);
}

TEST(with_no_marks_there_are_windows)
{
    struct script s = script_new();
    int64_t start = s.now + TICK, second = 1000000000;
    for (int i = 0; i < 25; i++) {
        s.now += i ? second / 10 : 0;
        script_span(&s, TAPE_SPAN_OP, "aten::mm");
    }
    assert_steps(&s, (int64_t[]){start + second, start + 2 * second, s.now + 1}, 3, RULE_WINDOWS);
}

TEST(a_huge_set_up_is_one_step_with_all_its_figures)
{
    enum {
        OPS = 1200000
    };
    struct script s = script_new();
    for (int i = 0; i < OPS; i++)
        script_span(&s, TAPE_SPAN_OP, "aten::normal_");
    int64_t end = optimize(&s, "Optimizer.step#SGD.step");
    optimize(&s, "Optimizer.step#SGD.step");

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 2);
    assert_int_equal(profile->steps[0].end, end);
    assert_int_equal(profile->steps[0].host_ns, (OPS + 1) * TICK);
    assert_true(profile_kept_step(profile, 0)->header.is_partial);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_ends_with_its_last_optimizer),
        cmocka_unit_test(marks_win_even_if_optimizer_steps_come_first),
        cmocka_unit_test(profiler_steps_take_over_and_hand_back),
        cmocka_unit_test(repeating_ranges_make_steps_without_what_follows_them),
        cmocka_unit_test(repeating_graph_launches_make_steps),
        cmocka_unit_test(with_no_marks_there_are_windows),
        cmocka_unit_test(a_huge_set_up_is_one_step_with_all_its_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
