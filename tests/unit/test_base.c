#include "profile/base/containers.h"
#include "profile/base/decimal.h"
#include "profile/base/intervals.h"
#include "profile/base/map.h"
#include "profile/base/strings.h"
#include "profile/frameworks/kernel_names.h"
#include "tests/unit/unit.h"

static int64_t nanoseconds(const char *micros)
{
    int64_t value = 0;
    assert_true(decimal_parse(micros, strlen(micros), 3, &value));
    return value;
}

TEST(decimals_are_exact_and_round_half_to_even)
{
    assert_int_equal(nanoseconds("1683564901554112.123"), 1683564901554112123);
    assert_int_equal(nanoseconds("-7"), -7000);
    assert_int_equal(nanoseconds("1.5e3"), 1500000);
    assert_int_equal(nanoseconds("12E-3"), 12);
    assert_int_equal(nanoseconds("0.0005"), 0);
    assert_int_equal(nanoseconds("0.0015"), 2);
    assert_int_equal(nanoseconds("0.00250001"), 3);
    assert_int_equal(nanoseconds("9e-9"), 0);
}

TEST(bad_and_huge_decimals_are_refused)
{
    static const char *const texts[] = {"",        "-", "0x10", "1e", "1.2.3", "9223372036854776",
                                        "1e999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        int64_t value;
        assert_false(decimal_parse(texts[i], strlen(texts[i]), 3, &value));
    }
}

TEST(a_union_equals_painting_each_instant)
{
    enum {
        LENGTH = 400000,
        REACH = 50
    };
    bool *painted = must_calloc(LENGTH + 2 * REACH, sizeof(*painted));
    struct intervals intervals = {0};
    uint64_t seed = 1;
    int64_t expected = 0;
    for (int64_t now = 0; now < LENGTH; now += pick(&seed, 12)) {
        int64_t start = now + pick(&seed, REACH), end = start + pick(&seed, 9);
        intervals_add(&intervals, start, end);
        intervals_settle(&intervals, now);
        for (int64_t i = start; i < end; painted[i++] = true)
            expected += !painted[i];
    }
    assert_true(arrlen(intervals.pending) < 5000);
    assert_int_equal(intervals_length(&intervals), expected);
    intervals_free(&intervals);
    free(painted);
}

TEST(strings_are_interned_as_valid_utf8)
{
    struct strings strings = {0};
    string_id euro = strings_add_text(&strings, "\xe2\x82\xac");
    assert_int_equal(strings_add(&strings, "\xe2\x82\xac and more", 3), euro);
    assert_string_equal(strings_get(&strings, euro), "\xe2\x82\xac");
    /* An overlong form, a surrogate, and a character that is cut short. */
    string_id bad = strings_add_text(&strings, "\xc0\xaf|\xed\xa0\x80|\xe2\x82");
    assert_string_equal(strings_get(&strings, bad), "\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd");
    assert_string_equal(strings_get(&strings, 99), "");
    strings_free(&strings);
}

static void assert_short_name(const char *name, const char *expected)
{
    char *actual = kernel_short_name(name);
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(kernel_names_are_shortened)
{
    assert_short_name("_Z5scalePfi", "scale");
    assert_short_name("void at::native::(anonymous namespace)::fill<4, f(int)>(int, float*)",
                      "at::native::fill");
    assert_short_name("std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(int)",
                      "internal::gemvx::kernel");
    assert_short_name("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn");
    assert_short_name("_Znot_mangled", "_Znot_mangled");
}

TEST(a_map_agrees_with_a_plain_array)
{
    enum {
        KEYS = 300
    };
    int64_t expected[KEYS] = {0}; /* 0 for absent */
    struct map map = {0};
    uint64_t seed = 1;
    for (int round = 1; round <= 100000; round++) {
        int64_t index = pick(&seed, KEYS), other = pick(&seed, KEYS);
        expected[index] = pick(&seed, 2) ? round : 0;
        if (expected[index])
            map_put(&map, -index * 4096, round);
        else
            map_remove(&map, -index * 4096);
        assert_int_equal(map_get(&map, -other * 4096, 0), expected[other]);
    }
    map_put(&map, 0, expected[0] = 7);
    struct map_entry *entries = map_entries(&map);
    array_for_each (entry, entries) {
        assert_int_equal(entry->value, expected[entry->key / -4096]);
        expected[entry->key / -4096] = 0;
    }
    assert_int_equal(arrlen(entries), map_size(&map));
    arrfree(entries);
    assert_memory_equal(expected, (int64_t[KEYS]){0}, sizeof(expected));
    map_free(&map);
}

TEST(a_map_gives_up_a_key_or_all_of_them)
{
    for (int64_t count = 1; count < 100; count *= 3) {
        struct map map = {0};
        for (int64_t key = 0; key < count; key++)
            map_put(&map, key, key + 7);
        assert_int_equal(map_take(&map, count - 1, -1), count + 6);
        assert_int_equal(map_take(&map, count - 1, -1), -1);
        map_clear(&map);
        assert_int_equal(map_size(&map), 0);
        for (int64_t key = 0; key < count; key++)
            assert_int_equal(map_get_or_put(&map, key, 1), 1);
        map_free(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_a_plain_array),
        cmocka_unit_test(a_map_gives_up_a_key_or_all_of_them),
        cmocka_unit_test(decimals_are_exact_and_round_half_to_even),
        cmocka_unit_test(bad_and_huge_decimals_are_refused),
        cmocka_unit_test(a_union_equals_painting_each_instant),
        cmocka_unit_test(strings_are_interned_as_valid_utf8),
        cmocka_unit_test(kernel_names_are_shortened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
