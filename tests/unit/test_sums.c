/* In any job, the parts of a figure add up to it, and it equals what the records say. */
#include "profile/analysis/memory.h"
#include "profile/analysis/time_split.h"
#include "profile/model/step_times.h"
#include "tests/unit/random_job.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 50
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is a declarator. */
#define assert_sum(total, row, rows, amount)                                                       \
    do {                                                                                           \
        int64_t sum_ = 0;                                                                          \
        array_for_each (row, rows)                                                                 \
            sum_ += (amount);                                                                      \
        assert_int_equal(sum_, total);                                                             \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

static void for_each_job(void (*check)(const struct profile *, struct tape_record *records))
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct script script = random_job(seed);
        struct profile *profile = script_reduce_these(&script, script.records);
        assert_int_equal(arrlen(profile->steps), JOB_STEPS);
        assert_int_equal(arrlen(profile->losses), 0);
        check(profile, script.records);
        profile_free(profile);
        script_discard(&script);
    }
}

static void check_device_time(const struct profile *profile, struct tape_record *records)
{
    const struct work_totals *totals = &profile->totals;
    int64_t ns = 0, events = 0;
    for (int kind = TAPE_KERNEL; kind <= TAPE_MEMSET; kind++) {
        assert_sum(totals->count[kind], r, records, r->kind == TAPE_WORK && r->work.kind == kind);
        assert_sum(totals->sum_ns[kind], r, records,
                   r->kind == TAPE_WORK && r->work.kind == kind ? r->work.duration : 0);
        ns += totals->sum_ns[kind];
        events += totals->count[kind];
    }
    assert_true(ns > 0);
    assert_sum(ns, step, profile->steps, step->device_sum_ns);
    assert_sum(ns, node, profile->node_totals, node->accelerator_ns);
    assert_sum(ns, kernel, profile->kernel_totals, kernel->accelerator_ns);
    assert_sum(ns, op, profile->ops, op->sum_ns);
    assert_sum(events, device, profile->devices, device->events);
    assert_sum(events, row, profile->step_devices, row->events);
    assert_sum(events, node, profile->node_totals, node->device_events);
}

TEST(device_time_is_the_same_by_step_node_kernel_op_and_device)
{
    for_each_job(check_device_time);
}

static void check_steps(const struct profile *profile, struct tape_record *records)
{
    (void)records;
    array_for_each (step, profile->steps) {
        const struct detail *detail = profile_kept_step(profile, step->number);
        assert_int_equal(step->start, step->number ? step[-1].end : profile->process.first_time);
        assert_sum(step->device_sum_ns, work, detail->work, work->end - work->start);
        assert_sum(step->device_sum_ns, node, detail->figures, node->accelerator_ns);
        assert_sum(step->host_ns, node, detail->figures, node->host_ns);
        assert_sum(step->host_ns, exec, detail->execs, exec->is_scope ? 0 : exec->host_ns);
        assert_in_range(step->host_ns, 1, step->end - step->start);
    }
}

TEST(steps_fill_the_run_and_their_nodes_add_up_to_them)
{
    for_each_job(check_steps);
}

static int64_t sum_of(const int64_t *parts, int count)
{
    int64_t sum = 0;
    for (int i = 0; i < count; i++) {
        assert_true(parts[i] >= 0);
        sum += parts[i];
    }
    return sum;
}

static void check_wall_time(const struct profile *profile, struct tape_record *records)
{
    (void)records;
    array_for_each (step, profile->steps) {
        for (int64_t device = 0; device < JOB_DEVICES; device++) {
            struct step_device row = profile_step_device(profile, step, device);
            if (time_step_has_split(step, &row) || step->number == JOB_STEPS - 1) {
                assert_int_equal(sum_of(row.parts, PART_COUNT), step_time(profile, step));
                assert_int_equal(sum_of(row.categories, CATEGORY_COUNT), step_time(profile, step));
            }
        }
        assert_int_equal(step->starts_at, step->number ? step[-1].ends_at : step->start);
        assert_true(step->ends_at >= step->end);
    }
    struct time_split *splits = time_splits(profile);
    assert_int_equal(arrlen(splits), JOB_DEVICES);
    array_for_each (split, splits) {
        assert_int_equal(sum_of(split->parts, PART_COUNT), split->wall_ns);
        assert_int_equal(sum_of(split->parts, FIRST_IDLE_PART) + split->idle_ns, split->wall_ns);
        for (int part = FIRST_IDLE_PART; part < PART_COUNT; part++)
            assert_sum(split->parts[part], place, split->places,
                       place->part == part ? place->ns : 0);
    }
    time_splits_free(splits);
}

TEST(the_parts_of_wall_time_add_up_to_it_and_their_places_to_them)
{
    for_each_job(check_wall_time);
}

static void check_memory(const struct profile *profile, struct tape_record *records)
{
    int64_t peak = 0, requested = 0;
    array_for_each (record, records) {
        peak = MAX(peak, record->kind == TAPE_BLOCK ? record->block.allocated : 0);
        requested += record->kind == TAPE_BLOCK ? MAX(record->block.bytes, 0) : 0;
    }
    const struct memory *memory = profile_find_memory(profile, 0, LEVEL_TENSORS);
    assert_int_equal(memory->peak_allocated, peak);
    for (int grouping = BY_HOLDER; grouping <= BY_INNERMOST_OP; grouping++) {
        struct holder *holders =
            memory_holders(profile, profile_snapshot(profile, memory, SNAPSHOT_PEAK), grouping);
        assert_sum(peak, holder, holders, holder->bytes);
        assert_sum(memory->live_blocks, holder, holders, holder->blocks);
        arrfree(holders);
    }
    assert_sum(requested, node, profile->node_totals, node->requested_bytes);
    array_for_each (detail, profile->kept) {
        struct node_bytes *nodes = memory_node_bytes(profile, detail, 0);
        array_for_each (node, nodes)
            assert_int_equal(
                sum_of((int64_t[]){node->temporary, node->output, node->persistent}, 3),
                node->requested);
        arrfree(nodes);
    }
}

TEST(holders_add_up_to_the_peak_and_nodes_to_what_was_allocated)
{
    for_each_job(check_memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_time_is_the_same_by_step_node_kernel_op_and_device),
        cmocka_unit_test(steps_fill_the_run_and_their_nodes_add_up_to_them),
        cmocka_unit_test(the_parts_of_wall_time_add_up_to_it_and_their_places_to_them),
        cmocka_unit_test(holders_add_up_to_the_peak_and_nodes_to_what_was_allocated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
