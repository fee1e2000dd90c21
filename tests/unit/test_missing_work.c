/* Steps whose graphs and copies have not given all their records when the tape ends. */
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

/* Each digit of `records` is a step with one call that has so many records. A K is a step with a
 * kernel, and a k one whose kernel has not come. Returns a 1 for each step that is marked as
 * missing kernels, and otherwise a 0. */
static const char *marks_of(enum tape_call_kind kind, const char *records, bool exits)
{
    static char marks[32];
    struct script s = script_new();
    for (const char *next = records; *next; next++) {
        bool is_kernel = *next == 'K' || *next == 'k';
        int64_t call = script_call(&s, is_kernel ? TAPE_CALL_LAUNCH : kind);
        for (int left = is_kernel ? *next == 'K' : *next - '0'; left > 0; left--)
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
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "2K", false), "00");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "K0kK", false), "0110");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "K2kK", false), "0110");
}

TEST(an_empty_or_conditional_graph_lacks_nothing)
{
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "000", true), "000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "K0K0K0", false), "000000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "42424", true), "00000");
    assert_string_equal(marks_of(TAPE_CALL_GRAPH, "424242424", false) + 4, "00000");
}

TEST(copies_are_missing_at_the_end_or_beside_a_missing_kernel)
{
    assert_string_equal(marks_of(TAPE_CALL_COPY, "10100", false), "00011");
    assert_string_equal(marks_of(TAPE_CALL_COPY, "10100", true), "00000");
    assert_string_equal(marks_of(TAPE_CALL_COPY, "100k001001", false), "0111110000");
    assert_string_equal(marks_of(TAPE_CALL_COPY, "10k01", true), "01110");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_with_some_or_none_of_its_records_marks_its_step),
        cmocka_unit_test(first_replays_are_unknown_until_later_work_has_come),
        cmocka_unit_test(an_empty_or_conditional_graph_lacks_nothing),
        cmocka_unit_test(copies_are_missing_at_the_end_or_beside_a_missing_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
