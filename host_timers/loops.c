#include "host_timers/loops.h"

#include "host_timers/iterations.h"
#include "host_timers/selection.h"
#include "tape/names.h"

#include <string.h>

enum range_role {
    ROLE_NOT_KNOWN,
    ROLE_FETCH,
    ROLE_NONE,
    ROLE_NESTED, /* a range of the job's, but so far only inside other spans */
    ROLE_TOP_LEVEL,
};

TAPE_THREAD_LOCAL int64_t loops_outer_span;
/* What the end of that span is a sign of, if it has a key. */
static TAPE_THREAD_LOCAL struct {
    enum loop_sign sign;
    uint32_t key; /* its name */
} outer;

static _Atomic uint8_t roles[TAPE_MAX_NAMES];
static _Atomic int strongest;
static _Atomic bool has_backward, must_restart;
static _Atomic uint32_t turn;
static _Atomic bool is_in_numbered;
static _Atomic int signs_since_numbered;

/* A thread that finds this taken does not wait, and its sign is not counted. */
static atomic_flag is_counting = ATOMIC_FLAG_INIT;
static struct iterations iterations;
static int64_t iteration;

static void count(enum loop_sign sign, int64_t key, bool is_sure)
{
    if (atomic_exchange(&must_restart, false) || (int)sign > strongest) {
        int seen = strongest;
        while ((int)sign > seen && !atomic_compare_exchange_weak(&strongest, &seen, sign))
            continue;
        iterations_restart(&iterations, iteration = 0);
        selection_restart();
    }
    int64_t next = iterations_add(&iterations, key);
    if (next <= iteration)
        return;
    iteration = next;
    turn++;
    if (!is_sure)
        return;
    selection_before_step(iteration, STEP_PROVISIONAL);
    selection_in_step();
}

static void check_if_numbered_stopped(void)
{
    int numbered = LOOP_NUMBERED;
    if (!is_in_numbered && ++signs_since_numbered > ITERATIONS_BEFORE_TRUST &&
        atomic_compare_exchange_strong(&strongest, &numbered, LOOP_MODEL_CALL))
        must_restart = true;
}

static void note(enum loop_sign sign, int64_t key, bool is_sure)
{
    if (strongest == LOOP_NUMBERED)
        check_if_numbered_stopped();
    if ((int)sign < strongest || !selection_is_by_budget() ||
        atomic_flag_test_and_set(&is_counting))
        return;
    count(sign, key, is_sure);
    atomic_flag_clear(&is_counting);
}

static enum range_role role_of(tape_name name)
{
    if (roles[name] == ROLE_NOT_KNOWN) {
        const char *text = tape_name_text(name);
        roles[name] = strncmp(text, LOOPS_FETCH_PREFIX, strlen(LOOPS_FETCH_PREFIX)) == 0
                          ? ROLE_FETCH
                      : strstr(text, "(dynamo_timed)") ? ROLE_NONE
                                                       : ROLE_NESTED;
    }
    return roles[name];
}

/* While ops are off, a range inside one would pass for a top-level range. */
static bool is_top_level(tape_name name)
{
    if (role_of(name) == ROLE_NESTED && selection_wants_ops())
        roles[name] = ROLE_TOP_LEVEL;
    return roles[name] == ROLE_TOP_LEVEL;
}

void loops_begin_outer_span(const struct tape_span_begin *span, bool is_folded)
{
    bool is_range = span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE;
    bool is_helper = span->kind == TAPE_SPAN_HELPER_CALL;
    bool is_sign = is_range ? !is_folded && is_top_level(span->name)
                            : is_helper || span->kind == TAPE_SPAN_GRAPH_CALL;
    /* An op of the C API may end on another thread, and hides no range from the reducer. */
    loops_outer_span = span->kind == TAPE_SPAN_API_OP ? 0 : span->id;
    outer.sign = is_range || is_helper ? LOOP_REPEAT : LOOP_GRAPH_CALL;
    outer.key = is_sign ? (uint32_t)span->name : 0;
}

void loops_end_outer_span(void)
{
    loops_outer_span = 0;
    if (outer.key)
        note(outer.sign, outer.key, true);
}

void loops_check_for_fetch(tape_name name)
{
    if (role_of(name) == ROLE_FETCH)
        note(LOOP_FETCH, 1, true);
}

void loops_next_turn(void)
{
    turn++;
}

void loops_note_numbered(bool begins)
{
    is_in_numbered = begins;
    signs_since_numbered = 0;
    if (begins)
        note(LOOP_NUMBERED, 1, true);
}

void loops_note_graph_launch(int64_t graph)
{
    if (!loops_outer_span)
        note(LOOP_REPEAT, graph, true);
}

void loops_note_model_call(bool is_sure)
{
    note(LOOP_MODEL_CALL, 1, is_sure);
}

void loops_restart(void)
{
    must_restart = true;
    selection_restart();
}

void loops_note_backward(void)
{
    if (atomic_load_explicit(&has_backward, memory_order_relaxed))
        return;
    has_backward = true;
    if (!loops_have_steps())
        loops_restart();
}

void loops_note_step(void)
{
    turn++;
    if (atomic_exchange(&strongest, LOOP_STEP) != LOOP_STEP)
        selection_restart();
}

bool loops_have_steps(void)
{
    return atomic_load_explicit(&strongest, memory_order_relaxed) == LOOP_STEP;
}

uint32_t loops_turn(void)
{
    return atomic_load_explicit(&turn, memory_order_relaxed);
}

void loops_after_fork(void)
{
    strongest = LOOP_MODEL_CALL;
    has_backward = false;
    must_restart = true;
    loops_outer_span = 0;
    atomic_flag_clear(&is_counting);
}
