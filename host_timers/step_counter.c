#include "host_timers/step_counter.h"

#include "host_timers/iterations.h"
#include "host_timers/loops.h"
#include "host_timers/selection.h"
#include "tape/marker.h"
#include "tape/names.h"

#include <errno.h>
#include <string.h>

#define OPTIMIZER_STEP "Optimizer.step#"

enum span_role {
    ROLE_OPTIMIZER,
    ROLE_COMPILED,
    ROLE_NUMBERED,
    ROLE_MARKER
};

TAPE_THREAD_LOCAL int64_t step_counter_awaited_span;
TAPE_THREAD_LOCAL bool step_counter_is_in_update;
static TAPE_THREAD_LOCAL enum span_role awaited_role;
static TAPE_THREAD_LOCAL int64_t awaited_key;

static bool has_marker, is_marker_usable;
static regex_t marker;
static _Atomic uint8_t marker_verdicts[TAPE_MAX_NAMES]; /* 0 until known, then 1 + the match */

/* A thread that finds this taken does not wait, and its event is not counted. */
static atomic_flag is_counting = ATOMIC_FLAG_INIT;
static struct {
    int64_t step;
    _Atomic bool has_marks;
    /* ProfilerStep#N ranges count until an optimizer steps outside them. */
    _Atomic bool is_in_numbered, has_numbered_update, has_update_outside;
    bool is_numbered_in_doubt; /* the last had no update, so it is a step only if another follows */
    int64_t after_numbered;    /* the step that followed the last of them, or 0 */
    _Atomic int captures;
    _Atomic bool is_optimizer_in_graph, is_optimizer_compiled;
} count;
static struct iterations iterations;

void step_counter_prepare(const char *expression)
{
    has_marker = expression != NULL;
    /* Matching allocates, once for each label. Only selection is worth that. */
    is_marker_usable =
        has_marker && selection_is_configured() && tape_compile_marker(&marker, expression) == 0;
    if (has_marker)
        loops_note_step();
}

static bool matches(const char *text)
{
    int saved_errno = errno;
    bool is_match = is_marker_usable && regexec(&marker, text, 0, NULL, 0) == 0;
    errno = saved_errno;
    return is_match;
}

static bool matches_marker(tape_name name, const char *text)
{
    /* The reducer has no more of it, and must come to the same count. */
    if (text) {
        char start[sizeof(struct tape_label_text)];
        *(char *)mempcpy(start, text, strnlen(text, sizeof(start) - 1)) = '\0';
        return matches(start);
    }
    if (is_marker_usable && !marker_verdicts[name])
        marker_verdicts[name] = 1 + matches(tape_name_text(name));
    return marker_verdicts[name] > 1;
}

static int64_t after_optimizer(int64_t key)
{
    count.has_update_outside = true;
    return iterations_add(&iterations, key);
}

static int64_t forget_optimizers(int64_t step)
{
    iterations_restart(&iterations, step);
    return step;
}

/* It has run nothing. From now on each launch of a graph stands for an optimizer's step. */
static int64_t after_captured_optimizer(int64_t unused)
{
    (void)unused;
    count.is_optimizer_in_graph = true;
    return forget_optimizers(count.step);
}

static int64_t after_mark(int64_t unused)
{
    (void)unused;
    /* The first mark overrules a short count of optimizers, and takes in the last of a long one. */
    int64_t step = count.has_marks || iterations_take_turns(&iterations) ? count.step
                   : count.step > ITERATIONS_BEFORE_TRUST && iterations.cycle.count
                       ? count.step - 1
                       : count.after_numbered;
    count.has_marks = true;
    return forget_optimizers(step + 1);
}

static int64_t at_numbered_begin(int64_t number)
{
    int64_t next = count.step + count.is_numbered_in_doubt;
    count.is_in_numbered = true;
    count.is_numbered_in_doubt = false;
    count.has_numbered_update = false;
    return count.after_numbered = forget_optimizers(number > next ? number : next);
}

static int64_t after_numbered_end(int64_t unused)
{
    (void)unused;
    count.is_in_numbered = false;
    loops_note_numbered(false);
    count.is_numbered_in_doubt = !count.has_numbered_update;
    return count.after_numbered = forget_optimizers(count.step + count.has_numbered_update);
}

static void note_numbered_update(void)
{
    if (count.captures)
        count.is_optimizer_in_graph = true;
    else
        count.has_numbered_update = true;
}

static int64_t after_compiled_optimizer(int64_t key)
{
    count.is_optimizer_compiled = true;
    return after_optimizer(key);
}

static void announce_step(int64_t step, bool is_renumbered)
{
    if (!is_renumbered)
        loops_note_step();
    else if (selection_is_by_budget())
        return;
    /* The reducer follows our turns only in a job that lists its steps. */
    selection_before_step(step, is_renumbered                        ? STEP_RENUMBERED
                                : iterations_take_turns(&iterations) ? STEP_APPROXIMATE
                                                                     : STEP_EXACT);
}

static void put_boundary(enum tape_kind kind, const void *fields, int64_t (*next_step)(int64_t),
                         int64_t argument)
{
    if (atomic_flag_test_and_set(&is_counting)) {
        tape_put(kind, fields);
        return;
    }
    bool took_turns = iterations_take_turns(&iterations);
    int64_t step = next_step(argument);
    bool is_new = step != count.step;
    enum tape_optimizer_turn turn = !iterations_take_turns(&iterations) ? TAPE_NO_TURNS
                                    : is_new && took_turns              ? TAPE_STEP_ENDS
                                                                        : TAPE_STEP_GOES_ON;
    count.step = step;
    if (is_new)
        announce_step(step, next_step == at_numbered_begin);
    if (is_new || turn)
        tape_put(TAPE_STEP_COUNT, &(struct tape_step_count){step, turn});
    tape_put(kind, fields);
    if (is_new && next_step == after_compiled_optimizer)
        step_counter_is_in_update = true;
    else if (is_new)
        selection_in_step();
    atomic_flag_clear(&is_counting);
}

void step_counter_put_mark(void)
{
    if (has_marker)
        tape_put(TAPE_STEP_MARK, NULL);
    else
        put_boundary(TAPE_STEP_MARK, NULL, after_mark, 0);
}

static void await(const struct tape_span_begin *span, enum span_role role)
{
    step_counter_awaited_span = span->id;
    awaited_role = role;
    awaited_key = span->object ^ span->name << 48;
}

static bool is_update(const struct tape_span_begin *span)
{
    return span->kind == TAPE_SPAN_TRAINING_CALL ||
           strncmp(tape_name_text(span->name), OPTIMIZER_STEP, strlen(OPTIMIZER_STEP)) == 0;
}

void step_counter_put_begin(const struct tape_span_begin *span)
{
    step_counter_put_labelled_begin(span, NULL);
}

void step_counter_put_labelled_begin(const struct tape_span_begin *span, const char *text)
{
    if (span->kind == TAPE_SPAN_STEP && !has_marker) {
        if (!count.has_marks && !count.has_update_outside) {
            await(span, ROLE_NUMBERED);
            loops_note_numbered(true);
            put_boundary(TAPE_SPAN_BEGIN, span, at_numbered_begin, span->sequence);
            return;
        }
    } else if (count.is_in_numbered) {
        if (is_update(span))
            note_numbered_update();
    } else if (!step_counter_awaited_span) {
        if (has_marker && matches_marker(span->name, text))
            await(span, ROLE_MARKER);
        else if (!has_marker && is_update(span))
            await(span, ROLE_OPTIMIZER);
    }
    if (span->kind != TAPE_SPAN_STEP)
        loops_begin_span(span, text != NULL);
    tape_put(TAPE_SPAN_BEGIN, span);
}

void step_counter_await_compiled(int64_t span, int64_t key)
{
    if (!has_marker && !step_counter_awaited_span)
        await(&(struct tape_span_begin){.id = span, .object = key}, ROLE_COMPILED);
}

void step_counter_forget_compiled(void)
{
    if (awaited_role == ROLE_COMPILED)
        step_counter_awaited_span = 0;
}

void step_counter_leave_update(void)
{
    step_counter_is_in_update = false;
    selection_in_step();
}

bool step_counter_may_miss_steps(void)
{
    return !loops_have_steps() || (count.is_optimizer_compiled && !count.has_marks);
}

void step_counter_put_failure(int64_t call)
{
    if (call == step_counter_awaited_span && awaited_role == ROLE_OPTIMIZER)
        step_counter_awaited_span = 0;
    tape_put(TAPE_SPAN_PHASE, &(struct tape_span_phase){call, TAPE_FAILED});
}

void step_counter_put_awaited_end(void)
{
    struct tape_span_end end = {step_counter_awaited_span};
    step_counter_awaited_span = 0;
    if (awaited_role == ROLE_MARKER)
        put_boundary(TAPE_SPAN_END, &end, after_mark, 0);
    else if (count.has_marks)
        tape_put(TAPE_SPAN_END, &end);
    else
        put_boundary(TAPE_SPAN_END, &end,
                     awaited_role == ROLE_NUMBERED   ? after_numbered_end
                     : count.captures                ? after_captured_optimizer
                     : awaited_role == ROLE_COMPILED ? after_compiled_optimizer
                                                     : after_optimizer,
                     awaited_key);
}

void step_counter_note_capture(bool begins)
{
    int change = begins ? 1 : -1;
    if (begins || count.captures)
        selection_note_capture(atomic_fetch_add(&count.captures, change) + change > 0);
}

void step_counter_put_graph_end(const struct tape_call_end *end, int64_t graph)
{
    if (count.is_optimizer_in_graph && count.is_in_numbered)
        note_numbered_update();
    if (count.is_optimizer_in_graph && !count.has_marks && !count.is_in_numbered &&
        !step_counter_awaited_span)
        put_boundary(TAPE_CALL_END, end, after_optimizer, graph);
    else
        tape_put(TAPE_CALL_END, end);
    loops_note_graph_launch(graph);
}

void step_counter_after_fork(void)
{
    memset(&count, 0, sizeof(count));
    iterations_restart(&iterations, 0);
    atomic_flag_clear(&is_counting);
    step_counter_awaited_span = 0;
    if (!has_marker)
        loops_after_fork();
    selection_after_fork();
}
