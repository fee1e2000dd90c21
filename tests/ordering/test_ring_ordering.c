/* tape/rings.c on weak_memory.h. Emulating Arm would not do, since the host keeps the order. */
#include "tape/rings.h"
#include "tests/ordering/weak_memory.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
    SCHEDULES = 500,
    /* The second ones take over the rings of the first, or get them after the writer freed them. */
    THREADS_AT_ONCE = 2,
    WAVES = 2,
    RECORDS_EACH = 200, /* which fill more than two blocks */
    DRAINS_TO_FREE_A_RING = 5,
};

static struct tally {
    int64_t next[WEAK_THREADS + 1];
    int64_t watermark;
} tally;

/* The rings are compiled to call these two. */
int modelled_clock(clockid_t clock, struct timespec *time);
int modelled_clock(clockid_t clock, struct timespec *time)
{
    (void)clock;
    int64_t now = weak_now();
    *time = (struct timespec){now / 1000000000, now % 1000000000};
    return 0;
}

long modelled_syscall(long number, ...);
long modelled_syscall(long number, ...)
{
    if (number == SYS_gettid)
        return weak_own_thread();
    va_list arguments;
    va_start(arguments, number);
    (void)va_arg(arguments, int);
    bool has_ended = weak_has_ended(va_arg(arguments, int));
    va_end(arguments);
    errno = has_ended ? ESRCH : errno;
    return -has_ended;
}

static void on_thread(void *context, uint32_t thread, bool first_time)
{
    (void)context, (void)thread, (void)first_time;
}

static void on_record(void *context, const struct tape_record *record)
{
    (void)context;
    if (record->kind == TAPE_THREAD_END)
        return;
    if (record->kind != TAPE_WORK || record->field[0] != record->thread ||
        record->field[1] != tally.next[record->thread]++)
        weak_fault("a record is lost, repeated or out of order");
    if (record->time < tally.watermark)
        weak_fault("a record is behind the watermark");
}

static void drain(void)
{
    tally.watermark = tape_rings_drain(&(struct tape_drain){on_thread, on_record, NULL});
}

static void put_records(int thread)
{
    for (int64_t i = 0; i < RECORDS_EACH; i++)
        tape_put(TAPE_WORK, (int64_t[TAPE_MAX_FIELDS]){thread, i});
}

static void start_waves(int thread)
{
    (void)thread;
    for (int wave = 0; wave < WAVES; wave++) {
        int started[THREADS_AT_ONCE];
        for (int i = 0; i < THREADS_AT_ONCE; i++)
            started[i] = weak_start_thread(put_records);
        for (int i = 0; i < THREADS_AT_ONCE; i++) {
            while (!weak_has_ended(started[i]))
                continue;
        }
    }
}

static void write_tape(int thread)
{
    (void)thread;
    int job = weak_start_thread(start_waves);
    while (!weak_has_ended(job))
        drain();
    for (int i = 0; i < DRAINS_TO_FREE_A_RING; i++)
        drain();
    for (int i = 1; i <= WAVES * THREADS_AT_ONCE; i++) {
        if (tally.next[job + i] != RECORDS_EACH)
            weak_fault("a thread's last records are lost");
    }
}

static const char *first_fault(void)
{
    const char *fault = NULL;
    for (int seed = 1; !fault && seed <= SCHEDULES; seed++) {
        tape_rings_reset();
        tally = (struct tally){0};
        fault = weak_run(seed, write_tape);
    }
    return fault;
}

TEST(every_record_arrives_whole_in_order_and_ahead_of_the_watermark)
{
    assert_string_equal(first_fault() ?: "no fault", "no fault");
}

/* The two sides of a record's publication, of a block's, and of the end of writing. */
TEST(relaxing_any_acquire_or_release_would_be_noticed)
{
    assert_int_equal(weak_ordering_places(), 6);
    for (int place = 0; place < weak_ordering_places(); place++) {
        weak_relax_place(place);
        const char *fault = first_fault();
        print_message("place %d: %s\n", place, fault ?: "no fault");
        assert_non_null(fault);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_arrives_whole_in_order_and_ahead_of_the_watermark),
        cmocka_unit_test(relaxing_any_acquire_or_release_would_be_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
