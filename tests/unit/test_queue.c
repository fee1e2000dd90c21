#include "profile/reduce/order/queue.h"
#include "tests/unit/pick.h"
#include "tests/unit/unit.h"

static struct tape_record numbered(int64_t number)
{
    struct tape_record record = {1 + number % (TAPE_KIND_COUNT - 1), .time = number};
    for (int i = 0; i < TAPE_MAX_FIELDS; i++)
        record.field[i] = number + i;
    return record;
}

TEST(records_of_every_size_leave_whole_and_in_order)
{
    struct queue queue = {0};
    uint64_t seed = 1;
    int64_t pushed = 0, popped = 0;
    for (int round = 0; round < 400; round++) {
        int64_t most = round % 2 ? 3 : 5000;
        for (int64_t left = pick(&seed, most); left; left--) {
            struct tape_record record = numbered(pushed++);
            queue_push(&queue, &record);
        }
        for (int64_t left = pick(&seed, 2 * most); left && popped < pushed; left--) {
            struct tape_record record = numbered(popped++);
            assert_memory_equal(queue_front(&queue), &record,
                                tape_record_words(record.kind) * sizeof(int64_t));
            queue_pop(&queue);
        }
        assert_int_equal(queue.count, pushed - popped);
        assert_int_equal(queue_front(&queue) != NULL, popped < pushed);
    }
    queue_free(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_every_size_leave_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
