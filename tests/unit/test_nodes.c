/* Which node gets which time and bytes. */
#include "profile/analysis/memory.h"
#include "profile/analysis/rankings.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static struct node_figures figures_in(const struct profile *profile, const struct detail *step,
                                      const char *node)
{
    struct ranked_node *rows = ranked_nodes(profile, step);
    struct node_figures found = {.node = NONE};
    array_for_each (row, rows)
        found = strcmp(row->name, node) == 0 ? row->figures : found;
    arrfree(rows);
    return found;
}

static struct node_figures figures_of(const struct profile *profile, const char *node)
{
    return figures_in(profile, NULL, node);
}

TEST(nested_ops_fold_but_a_collective_stands_alone)
{
    struct script s = script_new();
    int64_t outer = script_begin(&s, TAPE_SPAN_OP, "aten::linear");
    int64_t inner = script_begin(&s, TAPE_SPAN_OP, "aten::addmm");
    script_launch(&s, "gemm", 70);
    script_end(&s, inner);
    int64_t note = script_begin(&s, TAPE_SPAN_OP, "record_param_comms");
    int64_t collective = script_begin(&s, TAPE_SPAN_LABEL, "nccl:all_reduce");
    script_launch(&s, "ncclKernel", 500);
    script_end(&s, collective);
    script_end(&s, note);
    script_launch(&s, "_Z10ncclStrayKv", 9);
    script_end(&s, outer);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "aten::addmm").node, NONE);
    assert_int_equal(figures_of(profile, "aten::linear").accelerator_ns, 70);
    assert_int_equal(figures_of(profile, "nccl:all_reduce").accelerator_ns, 500);
    assert_int_equal(figures_of(profile, "ncclStrayK").accelerator_ns, 9);
    assert_int_equal(figures_of(profile, "nccl:all_reduce").host_ns, 6 * TICK);
    assert_int_equal(profile->steps[0].host_ns, 16 * TICK);
    profile_free(profile);
}

TEST(a_custom_function_is_a_node_only_if_it_holds_no_op)
{
    struct script s = script_new();
    int64_t span = script_begin(&s, TAPE_SPAN_OP, "Leaf");
    script_launch(&s, "own", 1);
    script_end(&s, span);
    span = script_begin(&s, TAPE_SPAN_OP, "Wrapper");
    script_launch(&s, "own", 2);
    script_span(&s, TAPE_SPAN_OP, "aten::view");
    script_end(&s, span);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "Leaf").accelerator_ns, 1);
    assert_int_equal(figures_of(profile, "Wrapper").node, NONE);
    assert_int_equal(figures_of(profile, "Wrapper/own").accelerator_ns, 2);
    assert_int_equal(figures_of(profile, "Wrapper/own").host_ns, TICK);
    assert_int_equal(figures_of(profile, "Wrapper/aten::view").execs, 1);
    profile_free(profile);
}

static int64_t begin_numbered(struct script *s, enum tape_span_kind kind, const char *name,
                              int64_t framework_thread)
{
    int64_t span = script_begin(s, kind, name);
    arrlast(s->records).span_begin.sequence = 7;
    arrlast(s->records).span_begin.framework_thread = framework_thread;
    return span;
}

TEST(backward_goes_to_the_last_forward_op_with_its_number_on_its_thread)
{
    struct script s = script_new();
    script_end(&s, begin_numbered(&s, TAPE_SPAN_OP, "aten::detach", 1));
    script_end(&s, begin_numbered(&s, TAPE_SPAN_OP, "aten::mul", 1));
    s.thread = 2;
    script_end(&s, begin_numbered(&s, TAPE_SPAN_OP, "aten::other", 2));
    int64_t frame =
        script_begin(&s, TAPE_SPAN_OP, "autograd::engine::evaluate_function: MulBackward0");
    script_end(&s, begin_numbered(&s, TAPE_SPAN_BACKWARD, "MulBackward0", 1));
    script_span(&s, TAPE_SPAN_OP, "aten::add");
    script_end(&s, frame);
    script_end(&s, begin_numbered(&s, TAPE_SPAN_BACKWARD, "LostBackward0", 3));

    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "gradients/aten::mul_grad/MulBackward0").execs, 1);
    assert_int_equal(figures_of(profile, "gradients/aten::mul_grad/aten::add").execs, 1);
    assert_int_equal(figures_of(profile, "gradients/LostBackward0").execs, 1);
    profile_free(profile);
}

TEST(bytes_are_requested_peak_and_residual)
{
    struct script s = script_new();
    int64_t input = script_allocate(&s, 1);
    int64_t op = script_begin(&s, TAPE_SPAN_OP, "aten::conv");
    int64_t scratch = script_allocate(&s, 100), result = script_allocate(&s, 20);
    script_free(&s, scratch, 100);
    script_free(&s, input, 1);
    script_free(&s, script_allocate(&s, 50), 50);
    script_end(&s, op);
    script_free(&s, result, 20);

    struct profile *profile = script_reduce(&s);
    struct node_figures figures = figures_of(profile, "aten::conv");
    assert_int_equal(figures.requested_bytes, 170);
    assert_int_equal(figures.peak_bytes, 120);
    assert_int_equal(figures.residual_bytes, 20);
    struct holder *holders = memory_holders(profile, profile->snapshots, BY_HOLDER);
    assert_int_equal(arrlen(holders), 2);
    assert_int_equal(holders[0].bytes, 120);
    assert_string_equal(holders[1].name, NO_OP_NAME);
    arrfree(holders);
    profile_free(profile);
}

TEST(an_op_across_a_mark_splits_its_time_and_runs_once)
{
    struct script s = script_new();
    int64_t op = script_begin(&s, TAPE_SPAN_API_OP, "long");
    script_add(&s, TAPE_STEP_MARK);
    s.now += 5 * TICK;
    script_end(&s, op);
    script_add(&s, TAPE_STEP_MARK);

    struct profile *profile = script_reduce(&s);
    struct node_figures first = figures_in(profile, profile_kept_step(profile, 0), "long");
    struct node_figures second = figures_in(profile, profile_kept_step(profile, 1), "long");
    assert_int_equal(first.host_ns, TICK);
    assert_int_equal(second.host_ns, 6 * TICK);
    assert_int_equal(first.execs + second.execs, 1);
    profile_free(profile);
}

TEST(after_a_gap_no_op_stays_open)
{
    struct script s = script_new();
    script_begin(&s, TAPE_SPAN_OP, "aten::lost_its_end");
    script_add(&s, TAPE_GAP);
    script_span(&s, TAPE_SPAN_OP, "aten::next");
    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "aten::next").execs, 1);
    profile_free(profile);
}

TEST(a_rare_node_weighs_little_and_step_0_nothing)
{
    struct script s = script_new();
    for (int step = 0; step <= 4; step++) {
        if (step < 2)
            script_launch(&s, "rare", step ? 400 : 999999);
        script_add(&s, TAPE_STEP_MARK);
    }
    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "rare").accelerator_ns, 100);
    profile_free(profile);
}

TEST(counters_and_repeats_in_labels_make_no_new_nodes)
{
    struct script s = script_new();
    script_span(&s, TAPE_SPAN_OP, "aten::first");
    static const char *const labels[] = {"train_iter 7", "train_iter 8", "layer 7"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        int64_t label = script_begin(&s, TAPE_SPAN_LABEL, labels[i]);
        int64_t echo = script_begin(&s, TAPE_SPAN_RANGE, labels[i]);
        script_span(&s, TAPE_SPAN_OP, "aten::mm");
        script_end(&s, echo);
        script_end(&s, label);
    }
    script_add(&s, TAPE_STEP_MARK);
    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "train_iter N/aten::mm").execs, 2);
    assert_int_equal(figures_of(profile, "layer 7/aten::mm").execs, 1);
    profile_free(profile);
}

static void op_under(struct script *s, const char *label)
{
    int64_t range = script_begin(s, TAPE_SPAN_LABEL, label);
    script_span(s, TAPE_SPAN_OP, "aten::mm");
    script_end(s, range);
}

TEST(ids_and_inner_counters_make_no_new_nodes_either)
{
    struct script s = script_new();
    script_span(&s, TAPE_SPAN_OP, "aten::first");
    op_under(&s, "step 1: load");
    for (unsigned i = 0; i < 2000; i++) {
        char label[64];
        snprintf(label, sizeof(label), "serve 90f%08x", i * 2654435761U);
        op_under(&s, label);
        snprintf(label, sizeof(label), "step%u_layer%u", i / 20, i % 20);
        op_under(&s, label);
    }
    script_add(&s, TAPE_STEP_MARK);
    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "step 1: load/aten::mm").execs, 1);
    assert_int_equal(figures_of(profile, "serve N/aten::mm").execs, 2000);
    assert_int_equal(figures_of(profile, "stepN_layer19/aten::mm").execs, 100 - 8);
    assert_true(arrlen(profile->nodes) < 400);
    profile_free(profile);
}

TEST(a_step_without_its_kernels_can_still_be_the_slowest)
{
    struct script s = script_new();
    for (int step = 0; step < 5; step++) {
        script_launch(&s, "kernel", 1);
        if (step == 2)
            script_call(&s, TAPE_CALL_LAUNCH);
        script_add(&s, TAPE_STEP_MARK);
    }
    struct profile *profile = script_reduce(&s);
    /* Its end is unknown, so the step after it stays out of the averages too. */
    assert_int_equal(profile_averaged_count(profile), 2);
    assert_int_equal(profile_kept_for(profile, KEEP_SLOWEST)->header.row, 2);
    profile_free(profile);
}

static void copy_on_another_thread(struct script *s, int64_t bytes, int64_t duration)
{
    s->thread = MAIN_THREAD + 1;
    int64_t call = script_call(s, TAPE_CALL_COPY);
    script_kernel(s, call, "Memcpy HtoD (Pinned -> Device)", s->now, duration);
    arrlast(s->records).work.kind = TAPE_COPY;
    arrlast(s->records).work.bytes = bytes;
    s->thread = MAIN_THREAD;
}

TEST(xlas_copy_goes_to_its_put_even_if_it_ends_first)
{
    struct script s = script_new();
    script_add(&s, TAPE_SOURCE)->source =
        (struct tape_source){TAPE_SOURCE_FRAMEWORK, true, strings_add_text(&s.names, TAPE_JAX), 0};
    copy_on_another_thread(&s, 4096, 1);
    int64_t put = script_begin(&s, TAPE_SPAN_GRAPH_NODE, TAPE_JAX_PUTS);
    arrlast(s.records).span_begin.domain = arrlast(s.records).span_begin.name;
    copy_on_another_thread(&s, 4096, 20);
    script_allocate(&s, 4096);
    script_end(&s, put);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, TAPE_JAX_PUTS).accelerator_ns, 20);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_ops_fold_but_a_collective_stands_alone),
        cmocka_unit_test(a_custom_function_is_a_node_only_if_it_holds_no_op),
        cmocka_unit_test(backward_goes_to_the_last_forward_op_with_its_number_on_its_thread),
        cmocka_unit_test(bytes_are_requested_peak_and_residual),
        cmocka_unit_test(an_op_across_a_mark_splits_its_time_and_runs_once),
        cmocka_unit_test(counters_and_repeats_in_labels_make_no_new_nodes),
        cmocka_unit_test(ids_and_inner_counters_make_no_new_nodes_either),
        cmocka_unit_test(a_step_without_its_kernels_can_still_be_the_slowest),
        cmocka_unit_test(after_a_gap_no_op_stays_open),
        cmocka_unit_test(a_rare_node_weighs_little_and_step_0_nothing),
        cmocka_unit_test(xlas_copy_goes_to_its_put_even_if_it_ends_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
