/* A run whose old rows are merged has the figures that it has with every row. */
#include "profile/analysis/comparison.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/memory.h"
#include "profile/model/row_files.h"
#include "profile/model/step_bins.h"
#include "profile/model/step_rows.h"
#include "profile/reduce/reducer.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

enum {
    /* Too few to be merged without a limit, and many times too many under the smallest. */
    STEPS = 6000,
    SMALL_MAX_SIZE = 1 << 20,
    KERNEL_NS = 1000000,
    PAUSED_STEP = 1234,
    STALLED_STEP = 2345,
    FULLEST_STEP = 3456,
};

/* Steps of many lengths. Some wait for input, lack their kernel, or are followed by a save. */
static struct script long_job(uint64_t seed, int64_t **marks)
{
    struct script s = script_new();
    script_free(&s, script_allocate(&s, 1 << 19), 1 << 19);
    for (int64_t step = 0; step < STEPS; step++) {
        script_add(&s, TAPE_CONTEXT)->context = (struct tape_context){.site = 1};
        int64_t input = script_begin(&s, TAPE_SPAN_LABEL, "data_load");
        s.now += step % 10 == 3 ? 4 * KERNEL_NS + pick(&seed, KERNEL_NS) : 0;
        s.now += step == PAUSED_STEP ? 2 * SHORTEST_STALL_NS : 0;
        s.now += step == STALLED_STEP ? SHORTEST_STALL_NS / 2 : 0;
        script_end(&s, input);
        int64_t op = script_begin(&s, TAPE_SPAN_OP, "aten::mm");
        arrlast(s.records).span_begin.sequence = step;
        int64_t bytes = step == FULLEST_STEP ? 1 << 18 : 1 + pick(&seed, 1000);
        script_free(&s, script_allocate(&s, bytes), bytes);
        int64_t kernel_ns = KERNEL_NS + pick(&seed, KERNEL_NS);
        if (step % 97 == 50)
            script_call(&s, TAPE_CALL_LAUNCH);
        else
            script_launch(&s, "gemm", kernel_ns);
        script_end(&s, op);
        script_span(&s, TAPE_SPAN_BACKWARD, "MmBackward0");
        s.now += kernel_ns;
        arrput(*marks, script_add(&s, TAPE_STEP_MARK)->time);
        if (step % 25 == 24) {
            script_add(&s, TAPE_CONTEXT)->context =
                (struct tape_context){.flags = TAPE_IN_SAVE, .site = 2};
            script_span(&s, TAPE_SPAN_OP, "aten::to");
            s.now += KERNEL_NS + pick(&seed, KERNEL_NS);
        }
    }
    return s;
}

static struct profile *reduce(const struct script *s, int64_t max_size, bool has_files)
{
    struct profile *profile = script_profile(s);
    profile->recording.max_size = max_size;
    if (!has_files)
        row_files_forgo(profile);
    struct reducer *reducer = reducer_create(profile, &reduce_defaults);
    array_for_each (record, s->records)
        reducer_add(reducer, record);
    reducer_finish(reducer);
    step_times_settle_median(profile);
    return profile;
}

static struct {
    int64_t *marks;
    struct profile *whole, *stored, *merged; /* the last has no row files */
} runs;

static int set_up(void **state)
{
    (void)state;
    struct script s = long_job(1, &runs.marks);
    runs.whole = reduce(&s, 0, true);
    runs.stored = reduce(&s, SMALL_MAX_SIZE, true);
    runs.merged = reduce(&s, SMALL_MAX_SIZE, false);
    script_discard(&s);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    arrfree(runs.marks);
    profile_free(runs.whole);
    profile_free(runs.stored);
    profile_free(runs.merged);
    return 0;
}

static void assert_near(int64_t actual, int64_t expected, int64_t fraction)
{
    assert_in_range(actual, expected - expected / fraction, expected + expected / fraction);
}

TEST(the_tables_stay_small)
{
    assert_int_equal(arrlen(runs.whole->steps), STEPS);
    assert_true(arrlen(runs.whole->non_steps) > 200);
    assert_true(arrlen(runs.merged->steps) + arrlen(runs.merged->non_steps) < STEPS / 6);
    assert_int_equal(profile_step_count(runs.merged), STEPS);
    assert_int_equal(profile_averaged_count(runs.merged), profile_averaged_count(runs.whole));
    assert_int_equal(profile_loss(runs.merged, "steps_missing_kernels"), (STEPS + 46) / 97);
}

TEST(the_run_has_the_same_times_and_its_median_is_exact_while_the_rows_are_stored)
{
    struct run_times whole = run_times_of(runs.whole), stored = run_times_of(runs.stored);
    struct run_times merged = run_times_of(runs.merged);
    assert_int_equal(whole.phases[PHASE_PAUSES].count, 1);
    assert_int_equal(whole.slowest_step, STALLED_STEP);
    assert_memory_equal(&stored.phases, &whole.phases, sizeof(whole.phases));
    assert_true(stored.has_exact_median && !merged.has_exact_median);
    assert_int_equal(stored.median_ns, whole.median_ns);
    assert_near(merged.median_ns, whole.median_ns, BIN_ERROR_FRACTION);
    assert_int_equal(merged.mean_ns, whole.mean_ns);
    assert_int_equal(merged.timed_steps, whole.timed_steps);
    assert_int_equal(merged.slowest_step, whole.slowest_step);
    assert_int_equal(merged.slowest_ns, whole.slowest_ns);
    assert_memory_equal(&merged.phases, &whole.phases, sizeof(whole.phases));
    assert_memory_equal(&merged.loop, &whole.loop, sizeof(whole.loop));
}

TEST(the_findings_are_the_same)
{
    struct findings whole = findings_of(runs.whole), merged = findings_of(runs.merged);
    assert_string_equal(whole.loss->kind->key, "input_bound");
    assert_in_range(whole.loss->steps, STEPS / 10 - 20, STEPS / 10 + 1);
    assert_int_equal(arrlen(merged.all), arrlen(whole.all));
    array_for_each (finding, merged.all) {
        const struct finding *wanted = &whole.all[finding - merged.all];
        assert_ptr_equal(finding->kind, wanted->kind);
        assert_int_equal(finding->saving, wanted->saving);
        assert_int_equal(finding->whole, wanted->whole);
        assert_int_equal(finding->steps, wanted->steps);
        assert_int_equal(finding->of_steps, wanted->of_steps);
    }
    assert_int_equal(whole.timings->usual.stalled_step, STALLED_STEP);
    assert_int_equal(merged.timings->usual.stalled_step, STALLED_STEP);
    assert_near(merged.timings->usual.stall_ns, whole.timings->usual.stall_ns, 10000);
    assert_memory_equal(&merged.timings->mean, &whole.timings->mean, sizeof(struct mean_step));
    findings_free(&whole);
    findings_free(&merged);
}

TEST(the_highest_step_after_the_set_up_keeps_its_row)
{
    int64_t peak;
    const struct step *step = memory_steady_step(runs.merged, runs.merged->memory, &peak);
    assert_int_equal(step->number, FULLEST_STEP);
    assert_int_equal(peak, 1 << 18);
}

TEST(merging_is_no_change_to_diff)
{
    struct comparison found = comparison_of(runs.whole, runs.merged);
    assert_int_equal(found.steps_after, found.steps_before);
    assert_false(found.step_time.is_beyond_noise);
    assert_in_range(found.step_time.noise, 1, found.step_time.before / 20);
    assert_true(llabs(found.mean_step_time.by) <= 1 && llabs(found.saves.time.by) <= 1);
    assert_int_equal(found.saves.count_after, found.saves.count_before);
    for (int category = 0; category < CATEGORY_COUNT; category++)
        assert_int_equal(found.categories[category].by, 0);
    comparison_free(&found);
}

TEST(the_row_files_give_every_row_as_it_was)
{
    struct row_walk stored = row_walk_begin(runs.stored, INT64_MIN);
    struct table_walk whole = {.profile = runs.whole};
    for (const struct step *wanted; (wanted = table_walk_next(&whole));) {
        const struct step *row = row_walk_next(&stored);
        assert_non_null(row);
        struct step copy = *row;
        copy.first_device = wanted->first_device;
        assert_memory_equal(&copy, wanted, sizeof(copy));
        assert_memory_equal(step_devices_of(runs.stored, row), step_devices_of(runs.whole, wanted),
                            row->device_count * sizeof(struct step_device));
    }
    assert_null(row_walk_next(&stored));
}

TEST(without_them_merged_rows_have_each_step_once)
{
    int64_t steps = 0, ns = 0, merged_rows = 0;
    struct row_walk walk = row_walk_begin(runs.merged, INT64_MIN);
    for (const struct step *row; (row = row_walk_next(&walk));) {
        steps += row->non_step ? 0 : step_weight(row);
        ns += step_time(runs.merged, row) + step_pauses(runs.merged, row);
        merged_rows += row->merged_count > 0;
    }
    assert_int_equal(steps, STEPS);
    assert_int_equal(ns, arrlast(runs.whole->non_steps).ends_at - runs.whole->steps->starts_at);
    assert_true(merged_rows > 10);
}

static int64_t number_of(const struct step *step)
{
    return step ? step->number : NONE;
}

TEST(a_step_is_found_by_number_or_time_and_a_merged_row_never_passes_for_it)
{
    for (int64_t number = 1; number < STEPS; number += 7) {
        int64_t mark = runs.marks[number], in_save = mark + KERNEL_NS / 2;
        assert_int_equal(profile_find_step(runs.stored, number)->end, mark);
        assert_int_equal(number_of(profile_step_at(runs.stored, mark - 1)), number);
        assert_int_equal(number_of(profile_step_before(runs.stored, mark - 1)), number - 1);
        assert_int_equal(number_of(profile_step_before(runs.stored, in_save)), number);
        assert_true(number % 25 != 24 || !profile_step_at(runs.stored, in_save));

        const struct step *own = profile_find_step(runs.merged, number);
        assert_true(own ? own->end == mark : profile_has_merged_step(runs.merged, number));
        assert_ptr_equal(profile_step_at(runs.merged, mark - 1), own);
        const struct step *before = profile_step_before(runs.merged, in_save);
        assert_true(!before || before == own);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tables_stay_small),
        cmocka_unit_test(
            the_run_has_the_same_times_and_its_median_is_exact_while_the_rows_are_stored),
        cmocka_unit_test(the_findings_are_the_same),
        cmocka_unit_test(the_highest_step_after_the_set_up_keeps_its_row),
        cmocka_unit_test(merging_is_no_change_to_diff),
        cmocka_unit_test(the_row_files_give_every_row_as_it_was),
        cmocka_unit_test(without_them_merged_rows_have_each_step_once),
        cmocka_unit_test(a_step_is_found_by_number_or_time_and_a_merged_row_never_passes_for_it),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
