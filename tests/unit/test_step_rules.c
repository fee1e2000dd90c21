/* Which rule makes a job's steps, and what is set apart from them. Jobs are written as letters. */
#include "profile/model/digest.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"
#include "profile/reduce/reducer.h"
#include "tests/unit/script.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

enum {
    MODEL = 1,
    HEAD = 2,
    MAX_DEPTH = 4,
    MAX_TEXT = 512,
};

/* The records go straight to a reducer, since some jobs have millions. */
struct job {
    struct script script;
    struct profile *profile;
    struct reducer *reducer;
    struct reduce_options options;
    int64_t range, ranges;
    /* For a job that is resumed from a checkpoint. */
    char folder[32];
    struct digest_writer *digest;
};

static void enter(struct script *s, int64_t module, int64_t flags, int64_t site)
{
    script_add(s, TAPE_CONTEXT)->context =
        (struct tape_context){.module = module, .flags = flags, .site = site, .line = site};
}

static int64_t op(struct script *s, enum tape_span_kind kind, const char *name, int64_t sequence)
{
    int64_t id = script_begin(s, kind, name);
    arrlast(s->records).span_begin.sequence = sequence;
    script_end(s, id);
    return sequence;
}

static void infer(struct script *s, int64_t site)
{
    for (int module = MODEL; module <= HEAD; module++) {
        enter(s, module, TAPE_IN_EVALUATION, 10 * site + module);
        op(s, TAPE_SPAN_OP, "aten::linear", NONE);
    }
}

static int64_t forward(struct script *s)
{
    enter(s, MODEL, 0, 1);
    int64_t sequence = op(s, TAPE_SPAN_OP, "aten::linear", s->now);
    enter(s, 0, 0, 2);
    return sequence;
}

static void save_checkpoint(void *context, int64_t time, struct state_row **state)
{
    (void)time;
    struct job *job = context;
    digest_write_checkpoint(job->digest, job->profile, *state);
}

static void play(struct job *job, char letter)
{
    struct script *s = &job->script;
    switch (letter) {
    case 'f': /* a forward pass */
        forward(s);
        break;
    case 'b': /* a forward and a backward pass */
    case 't': /* those, and an update */
        op(s, TAPE_SPAN_BACKWARD, "AddmmBackward0", forward(s));
        if (letter == 'b')
            break;
        /* fall through */
    case 'u':
        script_span(s, TAPE_SPAN_LABEL, "Optimizer.step#SGD.step");
        break;
    case 'h': /* an update by hand */
        op(s, TAPE_SPAN_OP, "aten::sub_", NONE);
        break;
    case 'e': /* calls in eval() mode, from three places */
    case 'r':
    case 'q':
        infer(s, letter);
        break;
    case 'n': /* an op that such a call seldom has */
        enter(s, HEAD, TAPE_IN_EVALUATION, letter);
        op(s, TAPE_SPAN_OP, "aten::cat", NONE);
        break;
    case 's': /* saves, from two places */
    case 'z':
        enter(s, 0, TAPE_IN_SAVE, letter);
        op(s, TAPE_SPAN_OP, "aten::to", NONE);
        break;
    case 'l':
        enter(s, 0, 0, letter);
        script_span(s, TAPE_SPAN_LABEL, "enumerate(DataLoader)#_Iter.__next__");
        break;
    case 'x':
        enter(s, 0, 0, letter);
        op(s, TAPE_SPAN_OP, "aten::to", NONE);
        break;
    case 'g':
        script_call(s, TAPE_CALL_GRAPH);
        break;
    case 'v':
        script_span(s, TAPE_SPAN_RANGE, "solve");
        break;
    case '[':
        job->range = script_begin(s, TAPE_SPAN_STEP, "");
        arrlast(s->records).span_begin.sequence = job->ranges++;
        break;
    case ']':
        script_end(s, job->range);
        break;
    case '|':
        script_add(s, TAPE_STEP_MARK);
        break;
    case '-': /* ops go off, and on */
    case '+':
        script_add(s, TAPE_OPS)->ops.on = letter == '+';
        break;
    case '.': /* a second passes */
        s->now += 1000000000;
        break;
    case '!':
        script_add(s, TAPE_JOB_ERROR)->job_error.exit_status = 1;
        break;
    case '*':
        if (job->digest)
            reducer_want_checkpoint(job->reducer, save_checkpoint, job);
        break;
    default:
        assert_int_equal(letter, ' ');
    }
}

static void hand_over(struct job *job)
{
    array_for_each (record, job->script.records) {
        if (record->kind == TAPE_SPAN_BEGIN)
            record->span_begin.name = strings_add_text(
                &job->profile->strings, strings_get(&job->script.names, record->span_begin.name));
        if (record->kind == TAPE_CALL_BEGIN)
            record->call.name = 0;
        (!profile_input(job->profile)->is_streamed ? reducer_add_in_order
                                                   : reducer_add)(job->reducer, record);
    }
    if (profile_input(job->profile)->is_streamed)
        reducer_add(job->reducer, &(struct tape_record){TAPE_WATERMARK, .time = job->script.now});
    arrfree(job->script.records);
}

/* 3(ab) is ababab. */
static void run(struct job *job, const char *text)
{
    struct {
        const char *start;
        long left;
    } loops[MAX_DEPTH];
    int depth = 0;
    job->script = script_new();
    job->ranges = 0;
    for (int module = MODEL; module <= HEAD; module++)
        script_add(&job->script, TAPE_MODULE)->module =
            (struct tape_module){module, strings_add_text(&job->profile->strings, "Model")};
    for (const char *c = text; *c; c++) {
        char *after;
        if (*c >= '0' && *c <= '9') {
            loops[depth].left = strtol(c, &after, 10);
            c = loops[depth++].start = after;
        } else if (*c != ')') {
            play(job, *c);
            hand_over(job);
        } else if (depth && --loops[depth - 1].left) {
            c = loops[depth - 1].start;
        } else {
            depth--;
        }
    }
    script_discard(&job->script);
}

/* "E 3 S 2" is an evaluation, three steps, a save and two steps. */
static void describe(const struct profile *profile, char *text)
{
    int64_t steps = 0;
    int length = 0;
    for (int64_t i = 0; i <= arrlen(profile->non_steps) && length < MAX_TEXT - 32; i++) {
        const struct step *apart = i < arrlen(profile->non_steps) ? &profile->non_steps[i] : NULL;
        int64_t until = apart ? apart->number + 1 : profile_step_count(profile);
        if (until > steps)
            length += snprintf(text + length, 24, "%lld ", (long long)(until - steps));
        if (apart)
            length += snprintf(text + length, 3, apart->non_step == NON_STEP_SAVE ? "S " : "E ");
        steps = until;
    }
    text[MAX(length - 1, 0)] = '\0';
}

static void check(struct job *job, const char *text, const char *expected, enum step_rule rule)
{
    char found[MAX_TEXT];
    run(job, text);
    reducer_finish(job->reducer);
    describe(job->profile, found);
    if (strcmp(found, expected) != 0)
        fail_msg("%s: \"%s\", not \"%s\"", text, found, expected);
    struct row_walk walk = row_walk_begin(job->profile, INT64_MIN);
    int64_t number = 0;
    for (const struct step *step; (step = row_walk_next(&walk));) {
        if (step->non_step)
            continue;
        assert_int_equal(step->number, number++);
        if (rule && step->rule != rule)
            fail_msg("%s: step %d has rule %d", text, (int)step->number, (int)step->rule);
    }
    profile_free(job->profile);
}

static void start(struct job *job, bool is_import)
{
    *job = (struct job){.profile = profile_create("job"), .options = reduce_defaults};
    job->profile->process.input_kind = is_import ? INPUT_KINETO : INPUT_TAPE;
    job->options.infers_steps = is_import;
    job->reducer = reducer_create(job->profile, &job->options);
}

/* A rule of 0 is any. */
static void assert_job(const char *text, const char *expected, enum step_rule rule)
{
    struct job job;
    start(&job, false);
    check(&job, text, expected, rule);
}

static void assert_import(const char *text, const char *expected, enum step_rule rule)
{
    struct job job;
    start(&job, true);
    check(&job, text, expected, rule);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* A second reducer goes on from a checkpoint, which the first made at the * in the text. */
static void assert_resumed(const char *text, const char *expected, enum step_rule rule)
{
    struct job job;
    struct checkpoint checkpoint;
    start(&job, false);
    snprintf(job.folder, sizeof(job.folder), "steps-XXXXXX");
    assert_non_null(mkdtemp(job.folder));
    free(job.profile->origin);
    job.profile->origin = must_format("%s", job.folder);
    row_files_adopt(job.profile);
    job.digest = digest_lock(job.folder);
    digest_begin(job.digest, NULL);
    run(&job, text);
    assert_true(digest_read_checkpoint(job.folder, &checkpoint));
    reducer_finish(job.reducer);
    digest_end(job.digest, job.profile);
    profile_free(job.profile);

    job.digest = NULL;
    job.profile = checkpoint.profile;
    job.reducer = reducer_create(job.profile, &job.options);
    assert_true(reducer_resume(job.reducer, checkpoint.state));
    arrfree(checkpoint.state);
    check(&job, text, expected, rule);
    nftw(job.folder, remove_file, MAX_DEPTH, FTW_DEPTH | FTW_PHYS);
}

/* The reducer looks a million records ahead. A call in eval() mode has six, and a pass has six. */
#define TOO_MANY "180000"

TEST(nothing_before_the_first_update_changes_the_count)
{
    assert_job("x 100(e) 30(t)", "E 30", RULE_OPTIMIZER);
    assert_job("x 3(le)l 3(lt)", "E 3", RULE_OPTIMIZER);
    assert_job("4(100(b)u)", "4", RULE_OPTIMIZER);
    assert_job("x " TOO_MANY "(e) 30(3(b)u)", "E 30", RULE_OPTIMIZER);
    assert_job(TOO_MANY "(b)u 3(100(b)u)", "4", RULE_OPTIMIZER);
    assert_job(TOO_MANY "(e) 3(tt|)", "E 3", RULE_MARKS);
}

TEST(every_request_of_a_long_server_is_a_step)
{
    assert_job("x " TOO_MANY "(e)", TOO_MANY, RULE_MODEL_CALLS);
}

TEST(a_long_evaluation_between_or_after_training_is_one)
{
    assert_job("20(t)" TOO_MANY "(e)20(t)" TOO_MANY "(e)", "20 E 20 E", RULE_OPTIMIZER);
}

TEST(a_late_first_mark_keeps_the_optimizers_steps)
{
    assert_job("40(t) 5(t|)", "45", 0);
}

TEST(a_checkpoint_keeps_what_is_provisional_and_what_is_usual)
{
    assert_resumed("x " TOO_MANY "(e) . 9(e) * 9(e) . 30(t)", "E 30", RULE_OPTIMIZER);
    assert_resumed("30(rt.) * 6(rt.) e", "36 E", RULE_OPTIMIZER);
}

TEST(what_most_iterations_do_is_part_of_the_step)
{
    assert_job("30(rrt)", "30", RULE_OPTIMIZER);
    assert_job("2(rt)", "2", RULE_OPTIMIZER);
    assert_job("3(te)", "3", RULE_OPTIMIZER);
    assert_job("30(tes)", "30", RULE_OPTIMIZER);
    assert_job("30(te|)", "30", RULE_MARKS);
    assert_job("10(rt rrrxt rnrt rnt)", "40", RULE_OPTIMIZER);
    assert_job("15(rt qt)", "30", RULE_OPTIMIZER);
    assert_job("10(rt rt t rt)", "40", RULE_OPTIMIZER);
    assert_job("40(t) 20(rt) 40(t)", "100", RULE_OPTIMIZER);
    assert_job("2(" TOO_MANY "(r)t) rt", "3", RULE_OPTIMIZER);
}

TEST(the_occasional_is_set_apart)
{
    assert_job("4(5(t)e)", "5 E 5 E 5 E 5 E", RULE_OPTIMIZER);
    assert_job("xe 10(tet)", "E 1 E 2 E 2 E 2 E 2 E 2 E 2 E 2 E 2 E 2 E 1", RULE_OPTIMIZER);
    assert_job("20(t) etet 20(t)", "20 E 1 E 21", RULE_OPTIMIZER);
    assert_job("3(10(rt)ee)", "10 E 10 E 10 E", RULE_OPTIMIZER);
    assert_job("3(10(ts)z)", "10 S 10 S 10 S", RULE_OPTIMIZER);
    assert_job("2(10(lrt)lele)", "10 E 10 E", RULE_OPTIMIZER);
    assert_job("x 100(e) 20(rt)", "E 20", RULE_OPTIMIZER);
}

TEST(steps_without_ops_say_nothing_on_what_is_usual)
{
    assert_job("+ 5(rt- 30(u) +)", "155", RULE_OPTIMIZER);
    assert_job("+ rt- 30(u)", "31", RULE_OPTIMIZER);
    assert_job("+ t- 30(u) +tet- 30(u)", "32 E 31", RULE_OPTIMIZER);
}

TEST(ranges_over_a_part_of_the_run_change_nothing)
{
    assert_job("10(t) 4([t])[] 26(t)", "40", RULE_OPTIMIZER);
    assert_job("4([t])[] 36(t)", "40", RULE_OPTIMIZER);
    assert_job("30(t) b[u] 4([t]) [b]u", "36", RULE_OPTIMIZER);
    assert_job("30([b][t]) 10(bt)", "40", RULE_OPTIMIZER);
    assert_job("3([tt]) 34(t)", "40", RULE_OPTIMIZER);
    assert_job("[40(t)]", "40", RULE_OPTIMIZER);
    assert_job("30([t])[b]u 9(t) 3([t])", "43", 0);
    assert_job("3(e) 20([e])[] 17(e)", "40", RULE_MODEL_CALLS);
    assert_job("5([v])[] 35(v)", "40", RULE_REPEATS);
    assert_job("20([v])[] 20(v)", "40", 0);
}

TEST(ranges_over_the_whole_run_are_its_steps)
{
    assert_job("40([t])[x]", "40", RULE_PROFILER_STEP);
    assert_job("4([t])[]", "4", RULE_PROFILER_STEP);
    assert_job("20([tt])", "20", RULE_PROFILER_STEP);
    assert_job("ee 5([eeee])[x]", "5", RULE_PROFILER_STEP);
}

TEST(a_job_that_dies_before_its_first_update_has_no_steps)
{
    assert_job("lxlxl b!", "", 0);
    assert_job("lxlxlx!", "", 0);
    assert_job("4(lxh)l!", "4", RULE_LOADER);
    assert_job(".x.x f!", "", 0);
    assert_job("10(e) f!", "", 0);
    assert_job("[3(lb)]!", "", 0);
    assert_job(TOO_MANY "(b)!", "", 0);
    assert_job("tb!", "1", RULE_OPTIMIZER);
    assert_job("5(bh)!", "5", RULE_MODEL_CALLS);
    assert_job("5(e)!", "5", RULE_MODEL_CALLS);
    assert_job("5(f)!", "5", RULE_MODEL_CALLS);
}

TEST(prefetched_batches_are_no_steps)
{
    assert_job("lxlx 4(le)l", "4", RULE_LOADER);
}

TEST(an_import_may_have_the_rules_of_a_tape_but_no_windows)
{
    assert_import("x. 20(lt)", "20", RULE_OPTIMIZER);
    assert_import("3(lt) 3(le)l 3(lt)", "3 E 3", RULE_OPTIMIZER);
    assert_import("x 4(lx)l", "4", RULE_LOADER);
    assert_import("x 4(xg)", "4", RULE_REPEATS);
    assert_import("x 4(e)", "4", RULE_MODEL_CALLS);
    assert_import("5(x.)", "", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_before_the_first_update_changes_the_count),
        cmocka_unit_test(every_request_of_a_long_server_is_a_step),
        cmocka_unit_test(a_long_evaluation_between_or_after_training_is_one),
        cmocka_unit_test(a_late_first_mark_keeps_the_optimizers_steps),
        cmocka_unit_test(a_checkpoint_keeps_what_is_provisional_and_what_is_usual),
        cmocka_unit_test(what_most_iterations_do_is_part_of_the_step),
        cmocka_unit_test(the_occasional_is_set_apart),
        cmocka_unit_test(steps_without_ops_say_nothing_on_what_is_usual),
        cmocka_unit_test(ranges_over_a_part_of_the_run_change_nothing),
        cmocka_unit_test(ranges_over_the_whole_run_are_its_steps),
        cmocka_unit_test(a_job_that_dies_before_its_first_update_has_no_steps),
        cmocka_unit_test(prefetched_batches_are_no_steps),
        cmocka_unit_test(an_import_may_have_the_rules_of_a_tape_but_no_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
