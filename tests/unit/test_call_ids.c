#include "profile/reduce/device/call_ids.h"
#include "tests/unit/pick.h"
#include "tests/unit/unit.h"

enum {
    CALLS = 20000,
    OPEN_CALLS = 700,
    CALLS_PER_SLICE = 50,
};

/* Searches the open calls, newest first. */
static int64_t newest_with(const int64_t *given, int64_t first_open, int64_t id)
{
    for (int64_t serial = arrlen(given) - 1; serial >= first_open; serial--) {
        if (given[serial] == id)
            return serial;
    }
    return -1;
}

/* Ids rise with gaps. One in `late_odds` comes late or again, and they restart at `wrap`. */
static void compare_with_a_search(int64_t late_odds, int64_t wrap)
{
    struct call_ids ids = {0};
    uint64_t seed = 1;
    int64_t *given = NULL, first_open = 0, next = 0;
    for (int64_t serial = 0; serial < CALLS; serial++) {
        next += 1 + pick(&seed, 4);
        arrput(given, (next - (pick(&seed, late_odds) ? 0 : pick(&seed, 20))) % wrap);
        call_ids_put(&ids, given[serial], serial);
        if (serial - first_open > OPEN_CALLS) {
            for (int64_t i = 0; i < CALLS_PER_SLICE; i++)
                call_ids_forget(&ids, given[first_open + i], first_open + CALLS_PER_SLICE);
            first_open += CALLS_PER_SLICE;
        }
        int64_t asked = (next + 5 - pick(&seed, serial % 2 ? 50 : 3000)) % wrap;
        assert_int_equal(call_ids_get(&ids, asked), newest_with(given, first_open, asked));
    }
    struct map all = call_ids_from(&ids, first_open);
    for (int64_t serial = 0; serial < CALLS; serial++)
        assert_int_equal(map_get(&all, given[serial], -1),
                         newest_with(given, first_open, given[serial]));
    assert_in_range(arrlen(ids.rising) + map_size(&ids.others), 0, 3 * OPEN_CALLS);
    map_free(&all);
    arrfree(given);
    call_ids_free(&ids);
}

TEST(rising_ids_are_found_while_their_calls_are_open)
{
    compare_with_a_search(INT32_MAX, INT64_MAX);
}

TEST(late_and_repeated_ids_lead_to_the_newest_call)
{
    compare_with_a_search(3, INT64_MAX);
}

TEST(ids_may_restart_slowly_or_while_they_are_in_use)
{
    compare_with_a_search(50, 9000);
    compare_with_a_search(50, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rising_ids_are_found_while_their_calls_are_open),
        cmocka_unit_test(late_and_repeated_ids_lead_to_the_newest_call),
        cmocka_unit_test(ids_may_restart_slowly_or_while_they_are_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
