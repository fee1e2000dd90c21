/* The memory that is lent to CUPTI. The tests share one pool, and each gives back what it took. */
#include "cupti/pool.h"
#include "tape/rings.h"
#include "tests/unit/unit.h"

#include <sys/resource.h>

enum {
    FIXED_MIB = 12,
    LARGEST_PER_MIB = (1 << 20) / (POOL_MOST_PAGES * POOL_PAGE_BYTES),
};

static struct loan give_back(const uint8_t *buffer)
{
    struct loan loan;
    assert_true(pool_receive(buffer, &loan));
    pool_release(buffer);
    return loan;
}

static void buffers_never_overlap_and_the_lowest_is_used_again(void **state)
{
    (void)state;
    uint8_t *first = pool_lend(1, FIXED_MIB, true), *second = pool_lend(4, FIXED_MIB, true);
    uint8_t *third = pool_lend(1, FIXED_MIB, false);
    assert_ptr_equal(second, first + 4 * (size_t)POOL_PAGE_BYTES);
    assert_ptr_equal(third, first + POOL_PAGE_BYTES);
    int64_t serial = give_back(first).serial;
    assert_int_equal(pool_oldest_serial(), serial + 1);
    assert_ptr_equal(pool_lend(1, FIXED_MIB, true), first);
    assert_int_equal(give_back(first).serial, serial + 3);
    assert_true(give_back(second).is_for_us);
    assert_false(give_back(third).is_for_us);
    assert_int_equal(pool_oldest_serial(), INT64_MAX);
    assert_false(pool_receive((const uint8_t *)&serial, &(struct loan){0}));
}

static void a_held_buffer_is_marked_once(void **state)
{
    (void)state;
    uint8_t *old = pool_lend(1, FIXED_MIB, true);
    int64_t between = tape_now() + 1;
    while (tape_now() <= between)
        continue;
    uint8_t *young = pool_lend(1, FIXED_MIB, true);
    assert_int_equal(pool_mark_held(between, (struct hold){77, 5}), 1);
    assert_int_equal(pool_mark_held(between, (struct hold){78, 6}), 0);
    struct hold hold = give_back(old).hold;
    assert_int_equal(hold.at, 77);
    assert_int_equal(hold.last_id, 5);
    assert_int_equal(give_back(young).hold.at, 0);
}

static void a_failure_to_grow_takes_no_room(void **state)
{
    (void)state;
    enum {
        FIXED = FIXED_MIB * LARGEST_PER_MIB,
        ALL = FIXED + LARGEST_PER_MIB
    };
    uint8_t *lent[ALL];
    for (int i = 0; i < FIXED; i++)
        lent[i] = pool_lend(POOL_MOST_PAGES, FIXED_MIB, true);

    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_AS, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max}), 0);
    int granted = 0;
    for (int i = 0; i < 100; i++)
        granted += pool_lend(POOL_MOST_PAGES, FIXED_MIB + 1, true) != NULL;
    assert_int_equal(setrlimit(RLIMIT_AS, &before), 0);
    assert_int_equal(granted, 0);

    for (int i = FIXED; i < ALL; i++)
        assert_non_null(lent[i] = pool_lend(POOL_MOST_PAGES, FIXED_MIB + 1, true));
    assert_null(pool_lend(1, FIXED_MIB + 1, true));
    for (int i = 0; i < ALL; i++)
        give_back(lent[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_never_overlap_and_the_lowest_is_used_again),
        cmocka_unit_test(a_held_buffer_is_marked_once),
        cmocka_unit_test(a_failure_to_grow_takes_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
