#include "agent/glances.h"

#include "agent/growing_sizes.h"
#include "agent/jax/ranges.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/inductor.h"
#include "agent/pytorch/labels.h"
#include "agent/pytorch/landmarks.h"
#include "agent/pytorch/model_calls.h"
#include "agent/pytorch/survey.h"
#include "host_timers/loops.h"
#include "host_timers/selection.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"

#include <sys/param.h>

enum {
    /* The reducer calls a stretch of 500 us slow host code, and needs its place. */
    SILENCE_NS = 300000,
    /* The search for the model takes its first glances at once, and later ones ever more rarely. */
    FIRST_GLANCES = 3,
    SHORTEST_WAIT_NS = 40000,
    SEARCH_PER_WAIT = 8,
    STEP_PER_WAIT = 16,
    MOST_CHANGES_OF_MODE = 4, /* Each custom autograd function makes two. */
};

TAPE_THREAD_LOCAL const struct unrecorded_op *glances_op;

static TAPE_THREAD_LOCAL struct {
    uint16_t turn; /* as loops_turn() gave it when the search began */
    bool is_searching;
    bool owes_glance; /* a free has ended a silence */
    bool records_gradients, was_in_model;
    uint8_t glances, changes_of_mode;
    int64_t began, next;
} own;

static bool search_wants_glance(void)
{
    uint16_t turn = loops_turn();
    if (own.turn != turn) {
        own.turn = turn;
        own.is_searching = context_is_started();
        own.glances = own.changes_of_mode = 0;
        own.began = own.next = 0;
    }
    if (!own.is_searching)
        return false;
    /* Most evaluations begin and end with torch.no_grad(). */
    if (own.records_gradients != context_records_gradients()) {
        own.records_gradients = !own.records_gradients;
        if (own.changes_of_mode < MOST_CHANGES_OF_MODE) {
            own.changes_of_mode++;
            own.glances = 0;
        }
    }
    if (own.glances < FIRST_GLANCES) {
        own.glances++;
        return true;
    }
    int64_t now = tape_now();
    own.began = own.began ? own.began : now;
    if (now < own.next)
        return false;
    /* The next step's own first call of a model must not be missed after a long evaluation. */
    int64_t wait_ns = MIN((now - own.began) / SEARCH_PER_WAIT, selection_step_ns() / STEP_PER_WAIT);
    own.next = now + MAX(wait_ns, SHORTEST_WAIT_NS);
    return true;
}

static void glance_at_python(void)
{
    struct context where = context_update(NULL);
    bool trains = where.module && !(where.flags & (TAPE_IN_EVALUATION | TAPE_WITHOUT_GRADIENTS));
    /* A compiled model shows its mode by its landmarks, and a job without steps never evaluates. */
    if (!where.site || trains || where.flags & TAPE_IN_COMPILED_CODE ||
        (where.module && !loops_have_steps()))
        own.is_searching = false;
    /* Once a model has returned, the next call may be another's. */
    if (own.was_in_model && !where.module)
        own.glances = FIRST_GLANCES - 1;
    own.was_in_model = where.module;
    if (where.site)
        landmarks_expect_backward();
    survey_schedule();
}

static __attribute__((noinline)) void put_with_glance(enum tape_kind kind, const void *fields)
{
    own.owes_glance = false;
    struct tape_span_begin span = {.sequence = -1};
    if (glances_op && selection_is_by_budget() && glances_op->describe(glances_op, &span)) {
        span.id = timer_new_id();
        tape_put(TAPE_SPAN_BEGIN, &span);
    }
    glance_at_python();
    tape_put(kind, fields);
    context_forget();
    if (span.id)
        tape_put(TAPE_SPAN_END, &(struct tape_span_end){span.id});
    if (step_counter_may_miss_steps())
        selection_check_progress();
}

static void put_without_ops(enum tape_kind kind, const void *fields, bool is_notable)
{
    if (!is_notable && !own.owes_glance && !search_wants_glance()) {
        context_forget();
        if (tape_put_unless_after(SILENCE_NS, kind, fields))
            return;
    }
    put_with_glance(kind, fields);
}

void glances_put_call(const struct tape_call *call, bool is_brief, const void *downloaded)
{
    if (selection_wants_ops() && selection_step_is_long() && !step_counter_may_miss_steps())
        selection_judge_long_step();
    ranges_note_call(call);
    bool is_at_models_edge = model_calls_note_work();
    if (selection_wants_ops()) {
        context_refresh();
        tape_put(TAPE_CALL_BEGIN, call);
    } else {
        /* Nothing shows a call of state_dict(), but a checkpoint goes on to copy the weights. */
        if (downloaded && labels_role_at(downloaded) == TAPE_ROLE_PARAMETER)
            context_put_with(TAPE_IN_SAVE);
        put_without_ops(TAPE_CALL_BEGIN, call, !is_brief || is_at_models_edge);
    }
    if (call->kernel)
        inductor_put_operands(call->kernel);
    if (tape_call_launches(call))
        selection_note_launch(call->kernel);
}

static void put_free_without_ops(enum tape_kind kind, const struct tape_block *block)
{
    context_forget();
    if (tape_put_unless_after(SILENCE_NS, kind, block))
        return;
    own.owes_glance = true;
    tape_put(kind, block);
}

void glances_put_block(enum tape_kind kind, const struct tape_block *block, bool is_notable)
{
    is_notable |= block->bytes > 0 && model_calls_note_work();
    if (selection_wants_ops())
        tape_put(kind, block);
    else if (block->bytes > 0)
        put_without_ops(kind, block, is_notable);
    else
        put_free_without_ops(kind, block);
}

void glances_put_plain_block(enum tape_kind kind, const struct tape_block *block)
{
    glances_put_block(kind, block,
                      kind == TAPE_OUT_OF_MEMORY || growing_sizes_note(block->bytes) ||
                          block->bytes >= SMALLEST_NOTABLE_BLOCK);
}
