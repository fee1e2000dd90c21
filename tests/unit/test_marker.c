/* A step marker comes from a user or a tape, and must not exhaust the job or the reader. */
#include "tape/marker.h"
#include "tests/unit/unit.h"

#include <string.h>

TEST(a_marker_that_grows_when_it_is_written_out_is_refused)
{
    static const char *const patterns[] = {
        "a{,24096}",
        "a{3000}",
        "a{3000,}",
        "a{99999999999999999999}",
        "(a{50}){50}",
        "a{50}{50}",
        "a{50}?{50}",
        "a++++++++++++++",
        "([)]a{50}){50}",
        "(\\)a{50}){50}",
        "([])]a{50}){50}",
        "([[:alpha:])]{50}){50}",
        "((((((((((((a+)+)+)+)+)+)+)+)+)+)+)+)+",
    };
    regex_t expression;
    for (size_t i = 0; i < sizeof(patterns) / sizeof(*patterns); i++)
        assert_int_equal(tape_compile_marker(&expression, patterns[i]), REG_ESIZE);
    char deep[1000] = "";
    memset(deep, '(', sizeof(deep) - 1);
    assert_int_equal(tape_compile_marker(&expression, deep), REG_ESIZE);
    assert_int_equal(tape_compile_marker(&expression, "(|)(\\1\\1)*"), REG_ESUBREG);
}

TEST(ordinary_markers_match)
{
    static const char *const pairs[][2] = {
        {"^(train|eval)_step [0-9]{1,10}$", "eval_step 12"},
        {"a+b+c+d+e+f+g+h+i+j+k+l+m+n+", "abcdefghijklmnn"},
        {"x[{]9999}", "x{9999}"},
        {"x\\{9999}", "x{9999}"},
        {"[\\1]\\\\1", "1\\1"},
        {"[^]]{200}|[[:digit:]]", "7"},
    };
    for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
        regex_t expression;
        assert_int_equal(tape_compile_marker(&expression, pairs[i][0]), 0);
        assert_int_equal(regexec(&expression, pairs[i][1], 0, NULL, 0), 0);
        assert_int_equal(regexec(&expression, "other", 0, NULL, 0), REG_NOMATCH);
        regfree(&expression);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_marker_that_grows_when_it_is_written_out_is_refused),
        cmocka_unit_test(ordinary_markers_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
