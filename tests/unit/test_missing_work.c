/* Steps whose graphs and copies have not given all their records when the tape ends. */
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

/* Each digit of `records` is a step with one call that has so many records. Returns a 1 for each
 * step that is marked as missing kernels, and otherwise a 0. */
static const char *marks_of(enum tape_call_kind kind, const char *records, bool exits)
{
    static char marks[32];
    struct script s = script_new();
    for (const char *count = records; *count; count++) {
        int64_t call = script_call(&s, kind);
        for (int i = 0; i < *count - '0'; i++)
            script_kernel(&s, call, "node", s.now, TICK);
        script_add(&s, TAPE_STEP_MARK);
    }
    if (exits)
        script_add(&s, TAPE_END);
    struct profile *profile = script_reduce(&s);
    memset(marks, 0, sizeof(marks));
    array_for_each (step, profile->steps)
        marks[step - profile->steps] = step->lacks_kernels ? '1' : '0';
    profile_free(profile);
    return marks;
}

TEST(a_replay_with_some_or_none_of_its_records_marks_its_step)
{
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "4444", false), "0000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "444200", false), "000111");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "4410344", false), "0011100");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "4404", true), "0010");
}

TEST(first_replays_are_unknown_until_later_work_has_come)
{
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "000", false), "111");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "20", false), "11");
}

TEST(an_empty_or_conditional_graph_lacks_nothing)
{
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "000", true), "000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "42424", true), "00000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "424242424", false) + 4, "00000");
}

TEST(only_the_last_copies_of_a_killed_job_are_missing)
{
    assert_string_equal(marks_of(TAPE_CALL_COPY, "10100", false), "00011");
    assert_string_equal(marks_of(TAPE_CALL_COPY, "10100", true), "00000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_with_some_or_none_of_its_records_marks_its_step),
        cmocka_unit_test(first_replays_are_unknown_until_later_work_has_come),
        cmocka_unit_test(an_empty_or_conditional_graph_lacks_nothing),
        cmocka_unit_test(only_the_last_copies_of_a_killed_job_are_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
