#include "tape/names.h"
#include "tape/rings.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    WRITERS = 4,
    RECORDS_EACH = 100000,
    NAMES = 5000
};

struct tally {
    int64_t next[WRITERS];
    int64_t watermark;
    int64_t records, ended_threads, gaps, out_of_order, behind_watermark;
};

static void on_thread(void *context, uint32_t thread, bool first_time)
{
    (void)context, (void)thread, (void)first_time;
}

static void on_record(void *context, const struct tape_record *record)
{
    struct tally *tally = context;
    tally->behind_watermark += record->time < tally->watermark;
    tally->gaps += record->kind == TAPE_GAP;
    tally->ended_threads += record->kind == TAPE_THREAD_END;
    if (record->kind != TAPE_SPAN_PHASE)
        return;
    tally->records++;
    tally->out_of_order += record->span_phase.phase != tally->next[record->span_phase.id]++;
}

static void drain(struct tally *tally)
{
    tally->watermark = tape_rings_drain(&(struct tape_drain){on_thread, on_record, tally});
}

static _Atomic int writers_done;

static void *write_records(void *writer)
{
    for (int64_t i = 0; i < RECORDS_EACH; i++)
        tape_put(TAPE_SPAN_PHASE, &(struct tape_span_phase){(intptr_t)writer, i});
    writers_done++;
    return NULL;
}

TEST(each_threads_records_arrive_in_order_and_ahead_of_the_watermark)
{
    pthread_t threads[WRITERS];
    for (intptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_records, (void *)i), 0);
    struct tally tally = {0};
    while (writers_done < WRITERS)
        drain(&tally);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    drain(&tally);
    assert_int_equal(tally.records, WRITERS * RECORDS_EACH);
    assert_int_equal(tally.out_of_order + tally.behind_watermark + tally.gaps, 0);
}

TEST(without_a_reader_records_are_dropped_counted_and_marked)
{
    enum {
        TOO_MANY = 1000000
    };
    for (int64_t i = 0; i < TOO_MANY; i++)
        tape_put(TAPE_SPAN_PHASE, &(struct tape_span_phase){0, i});
    int64_t dropped = tape_rings_take_dropped();
    struct tally tally = {0};
    drain(&tally);
    assert_true(dropped > 0);
    assert_int_equal(tally.records + dropped, TOO_MANY);

    tally.gaps = 0;
    tape_put(TAPE_STEP_MARK, NULL);
    drain(&tally);
    assert_int_equal(tally.gaps, 1);
}

static void *write_one(void *unused)
{
    tape_put(TAPE_STEP_MARK, NULL);
    return unused;
}

TEST(the_rings_of_ended_threads_are_used_again)
{
    struct tally tally = {0};
    for (int i = 0; i < 5000; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, write_one, NULL), 0);
        pthread_join(thread, NULL);
        if (i % 100 == 0)
            drain(&tally);
    }
    assert_int_equal(tape_rings_take_dropped(), 0);
}

static void *write_next(void *number)
{
    tape_put(TAPE_SPAN_PHASE, &(struct tape_span_phase){0, *(int *)number});
    return NULL;
}

TEST(more_threads_than_rings_may_come_and_go_between_two_drains)
{
    enum {
        THREADS = 3000
    };
    drain(&(struct tally){0});
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, write_next, &i), 0);
        pthread_join(thread, NULL);
    }
    struct tally tally = {0};
    drain(&tally);
    assert_int_equal(tape_rings_take_dropped(), 0);
    assert_int_equal(tally.records, THREADS);
    assert_in_range(tally.ended_threads, THREADS - 500, THREADS);
}

static tape_name numbered_name(int number)
{
    char text[32];
    snprintf(text, sizeof(text), "name %d", number);
    return tape_intern_string(text);
}

static void *intern_all(void *ids)
{
    for (int i = 0; i < NAMES; i++)
        ((tape_name *)ids)[i] = numbered_name(i);
    return NULL;
}

TEST(racing_threads_agree_on_names_until_the_table_is_full)
{
    static tape_name ids[2][NAMES];
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, intern_all, ids[0]), 0);
    intern_all(ids[1]);
    pthread_join(other, NULL);
    assert_memory_equal(ids[0], ids[1], sizeof(ids[0]));
    assert_string_equal(tape_name_text(ids[0][4321]), "name 4321");

    for (int i = NAMES; i <= TAPE_MAX_NAMES; i++)
        numbered_name(i);
    assert_string_equal(tape_name_text(tape_intern_string("one more")), "(too many names)");
    assert_true(tape_names_take_overflows() > 0);
    assert_int_equal(numbered_name(4321), ids[0][4321]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_threads_records_arrive_in_order_and_ahead_of_the_watermark),
        cmocka_unit_test(without_a_reader_records_are_dropped_counted_and_marked),
        cmocka_unit_test(the_rings_of_ended_threads_are_used_again),
        cmocka_unit_test(more_threads_than_rings_may_come_and_go_between_two_drains),
        cmocka_unit_test(racing_threads_agree_on_names_until_the_table_is_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
