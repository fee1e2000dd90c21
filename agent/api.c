/* The agent's side of steptape.h. */
#include "agent/glances.h"
#include "agent/gpu_ledgers.h"
#include "agent/include/steptape.h"
#include "agent/live.h"
#include "agent/settings.h"
#include "agent/symbols.h"
#include "host_timers/selection.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"

static void step(void)
{
    tape_recorder_start();
    step_counter_put_mark();
}

static void range_push(const char *name)
{
    tape_recorder_start();
    struct tape_span_begin span = {
        .id = timer_push(TIMER_API_STACK), .kind = TAPE_SPAN_RANGE, .sequence = -1};
    timer_begin(&span, name && *name ? name : "(unnamed range)");
}

static void range_pop(void)
{
    int64_t id = timer_pop(TIMER_API_STACK);
    if (id)
        timer_end(id);
}

static TAPE_THREAD_LOCAL uint32_t unrecorded_name;

static bool describe_unrecorded(const struct unrecorded_op *op, struct tape_span_begin *span)
{
    (void)op;
    span->name = unrecorded_name;
    span->kind = TAPE_SPAN_API_OP;
    return span->name;
}

static const struct unrecorded_op unrecorded = {describe_unrecorded};

static steptape_op op_start(const char *name, int64_t scheduled)
{
    tape_recorder_start();
    if (!selection_wants_ops()) {
        unrecorded_name = name ? tape_find_name_again(name) : 0;
        glances_op = &unrecorded;
        /* An op that the job has never run is a change of behaviour, and is recorded. */
        if (unrecorded_name || !name || !*name || !selection_is_by_budget())
            return 0;
        selection_note_new_name();
    }
    int64_t now = scheduled > 0 ? tape_now() : 0;
    struct tape_span_begin span = {
        .id = timer_new_id(),
        .kind = TAPE_SPAN_API_OP,
        .sequence = -1,
        .waited = scheduled > 0 && now > scheduled ? now - scheduled : 0,
    };
    timer_begin(&span, name && *name ? name : "(unnamed op)");
    return span.id;
}

static void op_compute_start(steptape_op op)
{
    if (op)
        timer_phase(op, TAPE_COMPUTE_STARTED);
}

static void op_compute_end(steptape_op op)
{
    if (op)
        timer_phase(op, TAPE_COMPUTE_ENDED);
}

static void op_end(steptape_op op)
{
    if (op)
        timer_end(op);
    else
        unrecorded_name = 0;
}

static void select_ops(int on)
{
    tape_recorder_start();
    selection_choose(on);
}

static void keep(int64_t steps)
{
    tape_recorder_start();
    selection_keep(steps);
}

static void pool_block(int device, const void *address, int64_t bytes)
{
    tape_recorder_start();
    if (settings_leave_out(TAPE_WITHOUT_MEMORY))
        return;
    gpu_note_pool_block(bytes);
    glances_put_plain_block(
        TAPE_POOL_BLOCK,
        &(struct tape_block){device, (int64_t)(uintptr_t)address, bytes, -1, -1, 0});
}

EXPORTED const struct steptape_api steptape_api_table = {
    .size = sizeof(struct steptape_api),
    .step = step,
    .range_push = range_push,
    .range_pop = range_pop,
    .now = tape_now,
    .op_start = op_start,
    .op_compute_start = op_compute_start,
    .op_compute_end = op_compute_end,
    .op_end = op_end,
    .pool_block = pool_block,
    .select = select_ops,
    .keep = keep,
    .latest = live_latest,
};
