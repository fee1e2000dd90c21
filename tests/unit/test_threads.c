/* Jobs with thousands of threads. */
#include "profile/analysis/critical_path.h"
#include "profile/analysis/time_split.h"
#include "profile/base/heap.h"
#include "profile/reduce/order/sorter.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

enum {
    THREADS = 2000,
    FIRST_THREAD = 1000,
};

TEST(a_heap_gives_its_items_in_order)
{
    uint64_t seed = 1;
    struct heap_item *heap = NULL, last = {INT64_MIN, 0};
    int64_t sum = 0;
    for (int64_t i = 0; i < THREADS; i++) {
        heap_push(&heap, pick(&seed, 100), i);
        if (i % 3 == 0)
            heap_change_first(heap, pick(&seed, 100));
    }
    for (int64_t i = 0; i < THREADS; i++) {
        struct heap_item item = heap_pop(heap);
        assert_true(item.key > last.key || (item.key == last.key && item.value > last.value));
        sum += item.value;
        last = item;
    }
    assert_int_equal(sum, THREADS * (THREADS - 1) / 2);
    assert_int_equal(arrlen(heap), 0);
    arrfree(heap);
}

static void collect(void *context, struct tape_record *record)
{
    struct heap_item **received = context;
    arrput(*received, ((struct heap_item){record->time, record->thread}));
}

TEST(the_sorter_goes_by_time_and_then_by_thread)
{
    enum {
        ROUNDS = 20,
        ROUND_NS = 300,
    };
    uint64_t seed = 2;
    struct sorter sorter = {0};
    struct heap_item *received = NULL;
    for (int64_t round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < THREADS; i++) {
            int64_t time = round * ROUND_NS + pick(&seed, ROUND_NS);
            sorter_add(&sorter,
                       &(struct tape_record){TAPE_STEP_MARK, i * 7 % THREADS, .time = time});
        }
        int64_t until = round * ROUND_NS + pick(&seed, ROUND_NS);
        sorter_release(&sorter, until, collect, &received);
        assert_true(!received || arrlast(received).key < until);
    }
    sorter_release(&sorter, INT64_MAX, collect, &received);
    assert_int_equal(arrlen(received), ROUNDS * THREADS);
    for (const struct heap_item *item = received + 1; item < received + arrlen(received); item++)
        assert_true(item[-1].key < item->key ||
                    (item[-1].key == item->key && item[-1].value < item->value));
    arrfree(received);
    sorter_free(&sorter);
}

/* Each request has a thread, and stays open until the end. It fetches input and then launches. */
TEST(every_thread_of_a_server_explains_its_own_idle_time)
{
    enum {
        FETCH_NS = 50 * TICK
    };
    struct script s = script_new();
    int64_t *requests = NULL;
    for (s.thread = FIRST_THREAD; s.thread < FIRST_THREAD + THREADS; s.thread++) {
        arrput(requests, script_begin(&s, TAPE_SPAN_LABEL, "request"));
        int64_t fetch = script_begin(&s, TAPE_SPAN_LABEL, "data_load");
        s.now += FETCH_NS - TICK;
        script_end(&s, fetch);
        int64_t op = script_begin(&s, TAPE_SPAN_OP, "aten::mm");
        script_launch(&s, "gemm", TICK);
        script_end(&s, op);
    }
    s.thread = MAIN_THREAD;
    array_for_each (request, requests)
        script_end(&s, *request);
    script_add(&s, TAPE_STEP_MARK);
    arrfree(requests);

    struct profile *profile = script_reduce(&s);
    struct time_split *splits = time_splits(profile);
    assert_int_equal(splits->parts[PART_INPUT], THREADS * FETCH_NS);
    assert_int_equal(splits->parts[PART_COMPUTE], THREADS * TICK);
    assert_null(profile->open_spans);

    struct critical_path path = critical_path_of(profile, profile->kept);
    int64_t ops = 0;
    array_for_each (link, path.links) {
        const struct exec *exec = detail_exec(profile->kept, link->exec);
        ops +=
            link->kind == LINK_HOST && strstr(profile_node_name(profile, exec->node), "aten::mm");
    }
    assert_int_equal(ops, THREADS);
    arrfree(path.links);
    time_splits_free(splits);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_gives_its_items_in_order),
        cmocka_unit_test(the_sorter_goes_by_time_and_then_by_thread),
        cmocka_unit_test(every_thread_of_a_server_explains_its_own_idle_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
