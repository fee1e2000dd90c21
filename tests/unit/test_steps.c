/* Where steps are cut. */
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

enum {
    MANY = 40
};

static void assert_steps(struct script *script, const int64_t *ends, int count,
                         enum step_rule last_rule)
{
    struct profile *profile = script_reduce(script);
    assert_int_equal(arrlen(profile->steps), count);
    for (int i = 0; i < count; i++) {
        assert_int_equal(profile->steps[i].number, i);
        assert_int_equal(profile->steps[i].end, ends[i]);
    }
    assert_int_equal(arrlast(profile->steps).rule, last_rule);
    assert_int_equal(arrlen(profile->non_steps), 0);
    profile_free(profile);
}

static int64_t optimize(struct script *s, const char *name)
{
    script_span(s, TAPE_SPAN_OP, "aten::mm");
    script_span(s, TAPE_SPAN_LABEL, name);
    return s->now;
}

TEST(a_step_ends_with_its_last_optimizer)
{
    struct script s = script_new();
    int64_t ends[MANY];
    for (int i = 0; i < MANY; i++) {
        optimize(&s, "Optimizer.step#SGD.step");
        int64_t wrapper = script_begin(&s, TAPE_SPAN_LABEL, "Optimizer.step#Wrapper.step");
        optimize(&s, "Optimizer.step#SGD.step");
        script_end(&s, wrapper);
        ends[i] = s.now;
        optimize(&s, "Optimizer.zero_grad#SGD.zero_grad");
    }
    assert_steps(&s, ends, MANY, RULE_OPTIMIZER);
}

TEST(marks_win_even_if_optimizer_steps_come_first)
{
    struct script s = script_new();
    int64_t ends[3];
    for (int i = 0; i < 3; i++) {
        for (int inner = 0; inner < 5; inner++)
            optimize(&s, "Optimizer.step#SGD.step");
        ends[i] = script_add(&s, TAPE_STEP_MARK)->time;
    }
    optimize(&s, "Optimizer.step#SGD.step");
    assert_steps(&s, ends, 3, RULE_MARKS);
}

TEST(repeating_ranges_make_steps_without_what_follows_them)
{
    struct script s = script_new();
    int64_t ends[4];
    script_span(&s, TAPE_SPAN_RANGE, "set-up");
    for (int i = 0; i < 4; i++) {
        script_span(&s, TAPE_SPAN_RANGE, "forward");
        int64_t range = script_begin(&s, TAPE_SPAN_RANGE, "backward");
        script_span(&s, TAPE_SPAN_RANGE, "layer");
        script_span(&s, TAPE_SPAN_RANGE, "layer");
        script_end(&s, range);
        ends[i] = s.now;
    }
    script_span(&s, TAPE_SPAN_RANGE, "save");
    assert_steps(&s, ends, 4, RULE_REPEATS);
}

TEST(repeating_graph_launches_make_steps)
{
    struct script s = script_new();
    int64_t ends[4];
    for (int i = 0; i < 4; i++) {
        script_call(&s, TAPE_CALL_GRAPH);
        ends[i] = s.now;
    }
    assert_steps(&s, ends, 4, RULE_REPEATS);
}

TEST(with_no_marks_there_are_windows)
{
    struct script s = script_new();
    int64_t start = s.now + TICK, second = 1000000000;
    for (int i = 0; i < 25; i++) {
        s.now += i ? second / 10 : 0;
        script_span(&s, TAPE_SPAN_OP, "aten::mm");
    }
    assert_steps(&s, (int64_t[]){start + second, start + 2 * second, s.now + 1}, 3, RULE_WINDOWS);
}

TEST(a_huge_set_up_is_one_step_with_all_its_figures)
{
    enum {
        OPS = 1200000
    };
    struct script s = script_new();
    for (int i = 0; i < OPS; i++)
        script_span(&s, TAPE_SPAN_OP, "aten::normal_");
    int64_t end = optimize(&s, "Optimizer.step#SGD.step");
    optimize(&s, "Optimizer.step#SGD.step");

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 2);
    assert_int_equal(profile->steps[0].end, end);
    assert_int_equal(profile->steps[0].host_ns, (OPS + 1) * TICK);
    assert_true(profile_kept_step(profile, 0)->header.is_partial);
    profile_free(profile);
}

enum {
    MODEL = 1,
    TEACHER = 2,
    AVERAGED_MODEL = 3,
    AUTOGRAD_THREAD = 2,
    NO_GRADIENTS = NONE,
    /* Enough to make the reducer decide without waiting for more. */
    FLOOD = 520000,
};

static void enter(struct script *s, int64_t module, int64_t flags, int64_t site)
{
    script_add(s, TAPE_CONTEXT)->context =
        (struct tape_context){.module = module, .flags = flags, .site = site};
}

static int64_t op(struct script *s, const char *name, int64_t sequence)
{
    int64_t id = script_begin(s, TAPE_SPAN_OP, name);
    arrlast(s->records).span_begin.sequence = sequence;
    script_end(s, id);
    return s->now;
}

/* Returns its sequence number. */
static int64_t forward(struct script *s)
{
    int64_t sequence = s->now;
    op(s, "aten::linear", sequence);
    return sequence;
}

static void backward(struct script *s, int64_t sequence)
{
    s->thread = AUTOGRAD_THREAD;
    int64_t id = script_begin(s, TAPE_SPAN_BACKWARD, "AddmmBackward0");
    arrlast(s->records).span_begin.sequence = sequence;
    script_end(s, id);
    s->thread = MAIN_THREAD;
}

static int64_t step(struct script *s, int64_t optimizer)
{
    int64_t id = script_begin(s, TAPE_SPAN_LABEL, "Optimizer.step#SGD.step");
    arrlast(s->records).span_begin.object = optimizer;
    script_end(s, id);
    return s->now;
}

/* Returns when it began. */
static int64_t fetch(struct script *s)
{
    script_span(s, TAPE_SPAN_LABEL, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__");
    return s->now - TICK;
}

static int64_t region(struct script *s, const char *content)
{
    script_span(s, TAPE_SPAN_OP, "TorchDynamo Cache Lookup");
    int64_t id = script_begin(s, TAPE_SPAN_OP, "Torch-Compiled Region: 0/0");
    script_span(s, TAPE_SPAN_OP, content);
    script_end(s, id);
    return s->now;
}

static void flood(struct script *s)
{
    for (int i = 0; i < FLOOD; i++)
        op(s, "aten::relu", NO_GRADIENTS);
}

/* A dot is a forward and backward pass; a letter, an optimizer's step; ? the step of one that is
 * not told apart; ! GradScaler's update; @ a compiled optimizer; $ a compiled forward pass;
 * ~ a flood of ops; and | where a step must end. */
static void assert_loop(const char *loop)
{
    struct script s = script_new();
    int64_t *ends = NULL, last_end = 0;
    for (const char *c = loop; *c; c++) {
        if (*c == '|')
            arrput(ends, last_end);
        else if (*c == '.')
            backward(&s, forward(&s));
        else if (*c == '~')
            flood(&s);
        else if (*c == '!')
            last_end = op(&s, "aten::_amp_update_scale_", 0);
        else if (*c == '@' || *c == '$')
            last_end = region(&s, *c == '@' ? "aten::_foreach_add_" : "CompiledFunction");
        else
            last_end = step(&s, *c == '?' ? 0 : *c);
    }
    assert_steps(&s, ends, (int)arrlen(ends), RULE_OPTIMIZER);
    arrfree(ends);
}

TEST(several_optimizers_make_one_step)
{
    assert_loop("...a|...a|...a|..");
    assert_loop(".ab|.ab|.ab|");
    assert_loop(".??|.??|.??|");
    assert_loop(".a.b|.a.b|.a.b|");
    assert_loop(".c.c.c.c.c.g|.c.c.c.c.c.g|.c.c.c.c.c.g|");
    assert_loop(".g.c.c.c|.g.c.c.c|.g.c.c.c|");
    assert_loop(".a.b|.a.b.c|.a.b|");
}

TEST(phases_of_a_job_are_not_iterations)
{
    assert_loop(".a|.a|.a|.b|.b|");
    assert_loop(".a|.a|.a|.b|.b|.b|.a|.a|.a|");
    assert_loop(".a|.a|.a|.b.c|.b.c|");
    assert_loop(".a.b|.a.b|.c|.c|.c|");
    assert_loop(".c|.c|.c|.c|.c|.c|.c|.c|.c|.c|.c|.c|.c.g|.c.c.g|.c.c.g|");
}

TEST(a_skipped_step_ends_with_the_scalers_update)
{
    assert_loop(".!|.!|.a|!.a|!..!|.a|!");
    assert_loop(".ab|!.b|!.a|!.!|.ab|!");
    assert_loop(".a!.b|!.a!.b|!.!.b|!.a!.!|.a!.b|!");
    assert_loop(".!|.!|.!|.!|.!|.!|.!|.!|.!|.!|.!|.!|.a|!.a|!");
}

TEST(a_compiled_region_after_backward_is_an_update)
{
    assert_loop("$.$.@|$.$.@|$.$.@|");
    assert_loop(".@@|.@@|.@@|");
    assert_loop(".@a|.@a|.@a|");
    assert_loop(".a|.a|.@|.@|");
}

TEST(an_iteration_too_large_to_hold_is_still_one_step)
{
    assert_loop(".c.c.g|.c.c.g|.c~.c.g|.c.c.g|");
}

TEST(a_loader_cuts_where_the_next_batch_is_asked_for)
{
    struct script s = script_new();
    int64_t ends[4];
    for (int i = 0; i < 4; i++) {
        if (i % 2 == 0) {
            op(&s, "aten::random_", NO_GRADIENTS);
            fetch(&s);
        }
        op(&s, "aten::linear", NO_GRADIENTS);
        ends[i] = fetch(&s);
    }
    assert_steps(&s, ends, 4, RULE_LOADER);
}

TEST(calls_of_a_model_that_reuses_its_first_module_make_steps)
{
    struct script s = script_new();
    int64_t ends[4];
    for (int i = 0; i < 4; i++) {
        for (int site = 1; site <= 3; site++) {
            enter(&s, site % 2 ? MODEL : TEACHER, TAPE_IN_EVALUATION, site);
            ends[i] = op(&s, "aten::linear", NO_GRADIENTS);
        }
    }
    assert_steps(&s, ends, 4, RULE_MODEL_CALLS);
}

static void infer(struct script *s, int64_t module)
{
    enter(s, module, TAPE_IN_EVALUATION, 10 + module);
    op(s, "aten::linear", NO_GRADIENTS);
}

/* Returns when its first op began. */
static int64_t distil(struct script *s)
{
    infer(s, TEACHER);
    int64_t start = s->now - TICK;
    enter(s, MODEL, 0, 1);
    int64_t sequence = forward(s);
    enter(s, 0, 0, 2);
    backward(s, sequence);
    step(s, 1);
    return start;
}

static void assert_non_step(const struct profile *profile, int index, enum non_step_kind kind,
                            int64_t after, int64_t start, int64_t end)
{
    const struct step *non_step = &profile->non_steps[index];
    assert_int_equal(non_step->non_step, kind);
    assert_int_equal(non_step->number, after);
    assert_int_equal(non_step->start, start);
    assert_int_equal(non_step->end, end);
}

TEST(evaluation_and_saves_are_set_apart_but_a_teacher_is_not)
{
    struct script s = script_new();
    enter(&s, TEACHER, 0, 1); /* its mode is not known yet */
    op(&s, "aten::linear", NO_GRADIENTS);
    infer(&s, MODEL);
    distil(&s);
    distil(&s);
    int64_t trained = s.now;
    infer(&s, MODEL);
    enter(&s, 0, 0, 3);
    op(&s, "aten::item", s.now);
    enter(&s, 0, TAPE_IN_SAVE, 4);
    int64_t saving = s.now;
    s.now += 1000000;
    int64_t resumed = distil(&s);
    distil(&s);
    int64_t finished = s.now;
    infer(&s, AVERAGED_MODEL);
    int64_t end = s.now;

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 4);
    assert_int_equal(arrlen(profile->non_steps), 3);
    assert_non_step(profile, 0, NON_STEP_EVALUATION, 1, trained, saving);
    assert_non_step(profile, 1, NON_STEP_SAVE, 1, saving, resumed);
    assert_non_step(profile, 2, NON_STEP_EVALUATION, 3, finished, end);
    assert_int_equal(profile->steps[2].start, resumed);
    assert_int_equal(profile->steps[2].host_ns, profile->steps[3].host_ns);
    profile_free(profile);
}

TEST(a_long_evaluation_is_one)
{
    struct script s = script_new();
    distil(&s);
    distil(&s);
    int64_t trained = s.now;
    infer(&s, MODEL);
    flood(&s);
    int64_t resumed = distil(&s);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 3);
    assert_int_equal(arrlen(profile->non_steps), 1);
    assert_non_step(profile, 0, NON_STEP_EVALUATION, 1, trained, resumed);
    profile_free(profile);
}

TEST(training_in_evaluation_mode_is_training)
{
    struct script s = script_new();
    int64_t ends[4];
    for (int i = 0; i < 4; i++) {
        enter(&s, MODEL, i < 2 ? 0 : TAPE_IN_EVALUATION, 1);
        int64_t sequence = forward(&s);
        enter(&s, 0, 0, 2);
        forward(&s);
        backward(&s, sequence);
        ends[i] = step(&s, 1);
    }
    assert_steps(&s, ends, 4, RULE_OPTIMIZER);
}

TEST(without_python_context_batches_without_gradients_are_evaluation)
{
    struct script s = script_new();
    int64_t trained = 0, exhausted = 0;
    for (int i = 0; i < 4; i++) {
        fetch(&s);
        op(&s, "aten::linear", NO_GRADIENTS); /* a teacher */
        backward(&s, forward(&s));
        step(&s, 1);
        if (i != 1)
            continue;
        trained = s.now;
        for (int batch = 0; batch < 3; batch++) {
            fetch(&s);
            op(&s, "aten::linear", NO_GRADIENTS);
        }
        exhausted = fetch(&s);
    }
    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 4);
    assert_int_equal(arrlen(profile->non_steps), 1);
    assert_non_step(profile, 0, NON_STEP_EVALUATION, 1, trained, exhausted);
    profile_free(profile);
}

TEST(an_evaluation_before_a_mark_follows_the_marked_step)
{
    struct script s = script_new();
    for (int i = 0; i < 2; i++) {
        distil(&s);
        script_add(&s, TAPE_STEP_MARK);
    }
    distil(&s);
    infer(&s, MODEL);
    int64_t start = s.now - TICK, mark = script_add(&s, TAPE_STEP_MARK)->time;
    infer(&s, MODEL);
    script_add(&s, TAPE_STEP_MARK);

    struct profile *profile = script_reduce(&s);
    assert_int_equal(arrlen(profile->steps), 4);
    assert_int_equal(profile->steps[2].end, start);
    assert_int_equal(arrlen(profile->non_steps), 1);
    assert_non_step(profile, 0, NON_STEP_EVALUATION, 2, start, mark);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_ends_with_its_last_optimizer),
        cmocka_unit_test(marks_win_even_if_optimizer_steps_come_first),
        cmocka_unit_test(repeating_ranges_make_steps_without_what_follows_them),
        cmocka_unit_test(repeating_graph_launches_make_steps),
        cmocka_unit_test(with_no_marks_there_are_windows),
        cmocka_unit_test(a_huge_set_up_is_one_step_with_all_its_figures),
        cmocka_unit_test(several_optimizers_make_one_step),
        cmocka_unit_test(phases_of_a_job_are_not_iterations),
        cmocka_unit_test(a_skipped_step_ends_with_the_scalers_update),
        cmocka_unit_test(a_compiled_region_after_backward_is_an_update),
        cmocka_unit_test(an_iteration_too_large_to_hold_is_still_one_step),
        cmocka_unit_test(a_loader_cuts_where_the_next_batch_is_asked_for),
        cmocka_unit_test(calls_of_a_model_that_reuses_its_first_module_make_steps),
        cmocka_unit_test(evaluation_and_saves_are_set_apart_but_a_teacher_is_not),
        cmocka_unit_test(a_long_evaluation_is_one),
        cmocka_unit_test(training_in_evaluation_mode_is_training),
        cmocka_unit_test(without_python_context_batches_without_gradients_are_evaluation),
        cmocka_unit_test(an_evaluation_before_a_mark_follows_the_marked_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
