/* TensorFlow's nodes and calls. */
#include "profile/analysis/rankings.h"
#include "profile/reduce/host/host.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

static int64_t begin_node(struct script *s, enum tape_span_kind kind, const char *name)
{
    int64_t id = script_begin(s, kind, name);
    arrlast(s->records).span_begin.domain = strings_add_text(&s->names, "Type");
    return id;
}

static void add_phase(struct script *s, int64_t id, enum tape_phase phase)
{
    script_add(s, TAPE_SPAN_PHASE)->span_phase = (struct tape_span_phase){id, phase};
}

static void add_host_block(struct script *s, int64_t address, int64_t bytes)
{
    script_add(s, TAPE_BLOCK)->block = (struct tape_block){HOST_DEVICE, address, bytes, -1, -1, 0};
}

static struct node_figures figures_of(const struct profile *profile, const char *node)
{
    struct ranked_node *rows = ranked_nodes(profile, NULL);
    struct node_figures found = {.node = NONE};
    array_for_each (row, rows)
        found = strcmp(row->name, node) == 0 ? row->figures : found;
    arrfree(rows);
    return found;
}

TEST(a_waiting_node_has_neither_the_time_nor_the_blocks_of_others)
{
    struct script s = script_new();
    int64_t caller = begin_node(&s, TAPE_SPAN_CALLING_NODE, "caller");
    int64_t waiter = begin_node(&s, TAPE_SPAN_GRAPH_NODE, "waiter");
    add_phase(&s, waiter, TAPE_RETURNED);
    int64_t worker = begin_node(&s, TAPE_SPAN_GRAPH_NODE, "worker");
    add_host_block(&s, 64, 100);
    script_end(&s, worker);
    script_end(&s, caller);
    add_host_block(&s, 640, 7);
    s.thread++;
    script_end(&s, waiter);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(figures_of(profile, "waiter").host_ns, 5 * TICK);
    assert_int_equal(figures_of(profile, "waiter").requested_bytes, 0);
    assert_int_equal(figures_of(profile, "worker").host_ns, 2 * TICK);
    assert_int_equal(figures_of(profile, "worker").requested_bytes, 100);
    assert_int_equal(figures_of(profile, "caller").host_ns, 0);
    assert_int_equal(figures_of(profile, "caller").execs, 1);
    profile_free(profile);
}

TEST(a_free_without_a_size_takes_the_block_at_its_address)
{
    struct script s = script_new();
    add_host_block(&s, 640, 0);
    add_host_block(&s, 64, 100);
    add_host_block(&s, 64, 0);
    add_host_block(&s, 640, 30);
    struct profile *profile = script_reduce(&s);
    assert_int_equal(profile->memory[0].events, 3);
    assert_int_equal(profile->memory[0].peak_net, 100);
    assert_int_equal(profile->memory[0].last_allocated, 30);
    profile_free(profile);
}

static void run_node(struct script *s, const char *name, const char *type, int64_t bytes)
{
    int64_t node = script_begin(s, TAPE_SPAN_GRAPH_NODE, name);
    arrlast(s->records).span_begin.domain = strings_add_text(&s->names, type);
    add_host_block(s, bytes, bytes);
    script_end(s, node);
}

static int64_t kind_at_peak(const struct profile *profile, int64_t bytes)
{
    array_for_each (block, profile->held_blocks) {
        if (block->bytes == bytes)
            return block->kind;
    }
    return NONE;
}

TEST(blocks_of_gradient_nodes_and_optimizers_are_no_activations)
{
    static const struct {
        const char *name, *type;
        bool is_in_eager_backward;
        enum block_kind kind;
    } nodes[] = {
        {"my_gradients/layer", "MatMul", false, KIND_ACTIVATIONS},
        {"gradient_tape/mlp/MatMul", "MatMul", false, KIND_GRADIENTS},
        {"adam/Square", "Square", false, KIND_TEMPORARIES},
        {"tower/gradients_1/layer_grad/MatMul", "MatMul", false, KIND_GRADIENTS},
        {"TanhGrad", "TanhGrad", true, KIND_GRADIENTS},
        {"train/update", "ResourceApplyAdam", false, KIND_TEMPORARIES},
        {"gradients/after_the_update", "Mul", false, KIND_TEMPORARIES},
        {"Tanh", "Tanh", false, KIND_ACTIVATIONS},
    };
    struct script s = script_new();
    script_add(&s, TAPE_STEP_MARK);
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        int64_t call =
            script_begin(&s, TAPE_SPAN_TRAINING_CALL,
                         nodes[i].is_in_eager_backward ? TAPE_EAGER_BACKWARD : "train_step");
        run_node(&s, nodes[i].name, nodes[i].type, (int64_t)i + 1);
        script_end(&s, call);
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        add_host_block(&s, (int64_t)i + 1, 0);
    script_add(&s, TAPE_STEP_MARK);

    struct profile *profile = script_reduce(&s);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        assert_int_equal(kind_at_peak(profile, (int64_t)i + 1), nodes[i].kind);
    profile_free(profile);
}

TEST(without_training_the_busiest_function_makes_the_steps)
{
    struct script s = script_new();
    int64_t ends[6];
    for (int i = 0; i < 6; i++) {
        if (i % 3 == 0)
            script_span(&s, TAPE_SPAN_GRAPH_CALL, "report");
        script_span(&s, TAPE_SPAN_SET_UP_CALL, "predict");
        script_span(&s, TAPE_SPAN_GRAPH_CALL, "load");
        script_span(&s, TAPE_SPAN_GRAPH_CALL, "predict");
        ends[i] = s.now;
    }
    int64_t last = script_begin(&s, TAPE_SPAN_GRAPH_CALL, "load");
    add_phase(&s, last, TAPE_FAILED);
    script_end(&s, last);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 6);
    array_for_each (step, profile->steps) {
        assert_int_equal(step->end, ends[step->number]);
        assert_int_equal(step->rule, RULE_GRAPH_CALLS);
    }
    profile_free(profile);
}

TEST(a_checkpoint_keeps_the_type_of_a_waiting_node)
{
    struct profile *profile = profile_create("test");
    struct nodes nodes;
    nodes_init(&nodes, profile);
    struct slices slices = {0};
    slices_open(&slices, 1);
    struct host before = {.nodes = &nodes, .slices = &slices}, after = before;
    struct tape_span_begin node = {7, strings_add_text(&profile->strings, "dequeue"),
                                   TAPE_SPAN_GRAPH_NODE, NONE,
                                   .domain = strings_add_text(&profile->strings, "Type")};
    host_begin(&before, &(struct tape_record){TAPE_SPAN_BEGIN, 1, 2, .span_begin = node});
    host_phase(&before,
               &(struct tape_record){TAPE_SPAN_PHASE, 1, 3, .span_phase = {7, TAPE_RETURNED}});

    struct state_row *rows = NULL;
    host_save(&before, &rows);
    array_for_each (row, rows)
        host_restore(&after, row, 4);
    const struct exec *execs = slices_current(&slices)->detail.execs;
    assert_int_equal(arrlen(execs), 2);
    assert_int_equal(execs[1].node, execs[0].node);
    assert_int_equal(span_nodes_place(&after, host_thread(&after, 1), false).exec, NONE);

    arrfree(rows);
    host_free(&before);
    host_free(&after);
    slices_drop_oldest(&slices);
    arrfree(slices.all);
    nodes_free(&nodes);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_waiting_node_has_neither_the_time_nor_the_blocks_of_others),
        cmocka_unit_test(a_free_without_a_size_takes_the_block_at_its_address),
        cmocka_unit_test(blocks_of_gradient_nodes_and_optimizers_are_no_activations),
        cmocka_unit_test(without_training_the_busiest_function_makes_the_steps),
        cmocka_unit_test(a_checkpoint_keeps_the_type_of_a_waiting_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
