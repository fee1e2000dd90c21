/* Two global at::RecordFunction callbacks: one for user ranges, which find steps and so stay on,
 * and one for ops and backward functions. While that is off, landmarks.h still passes on a few. */
#include "agent/addresses.h"
#include "agent/chosen_ranks.h"
#include "agent/pytorch/adapter.h"
#include "agent/pytorch/compiled_steps.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/landmarks.h"
#include "agent/pytorch/model_calls.h"
#include "agent/pytorch/operands.h"
#include "agent/pytorch/record_function.h"
#include "agent/pytorch/shapes.h"
#include "agent/pytorch/survey.h"
#include "agent/settings.h"
#include "host_timers/loops.h"
#include "host_timers/selection.h"
#include "host_timers/shape_sampling.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <stdatomic.h>
#include <string.h>

#define OPTIMIZER_PREFIX "Optimizer."
#define STEP_PREFIX OPTIMIZER_PREFIX "step#"
#define ENGINE_PREFIX "autograd::engine::"

static bool records_shapes;
static uint64_t ops_handle, ranges_handle;
static const char *ops_problem;

/* The ops inside `outer_op` need no shapes, unless it calls Python, which changes the context. */
static TAPE_THREAD_LOCAL struct {
    const void *top_op; /* the outermost op of any kind */
    const void *outer_op;
    uint32_t outer_context;
} own;

static bool starts_with(const char *name, const char *prefix)
{
    return name && strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Gradients are labelled when a step ends. If it was skipped or compiled there is no such range,
 * and the last chance is when zero_grad() starts. */
static void begin_optimizer_range(const char *name, int64_t optimizer)
{
    static _Atomic int64_t last_stepped;
    if (starts_with(name, STEP_PREFIX)) {
        last_stepped = optimizer;
        compiled_steps_note_update();
        chosen_ranks_stop_waiting();
    } else if (atomic_exchange(&last_stepped, 0) != optimizer) {
        survey_want_optimizers();
    }
}

/* Wrappers, such as compiled regions and custom autograd functions, have no namespace. */
static void put_shapes(const void *op, uint8_t scope, const char *name, struct context where)
{
    bool is_operator =
        scope == SCOPE_OP && name && strstr(name, "::") && !starts_with(name, ENGINE_PREFIX);
    if (is_operator && own.outer_op && own.outer_context == where.changes)
        return;
    if (is_operator) {
        own.outer_op = op;
        own.outer_context = where.changes;
    }
    if (is_operator || scope == SCOPE_BACKWARD)
        shapes_put(record_function_inputs(op));
}

static void switch_ops(bool on)
{
    (on ? torch.enable_callback : torch.disable_callback)(ops_handle);
    if (!on)
        landmarks_expect_backward();
}

/* A forked child is usually a data loader, and is recorded only once it turns out to train. Any
 * other process that is not recorded by now never will be, and should not pay for our callbacks. */
static bool is_recording(const char *name, bool may_start)
{
    if (name && (may_start || !pytorch_is_forked()))
        tape_recorder_start();
    if (tape_rings_are_open())
        return true;
    if (!pytorch_is_forked()) {
        torch.disable_callback(ops_handle);
        torch.disable_callback(ranges_handle);
    }
    return false;
}

static struct tape_span_begin span_of(const void *op, enum tape_span_kind kind)
{
    return (struct tape_span_begin){
        .id = (int64_t)(uintptr_t)op,
        .kind = kind,
        .sequence = int64_at(op, record_function.sequence),
        .framework_thread = int64_at(op, kind == TAPE_SPAN_BACKWARD ? record_function.forward_thread
                                                                    : record_function.thread),
    };
}

/* Follows what the op means to the job's loop. Returns the `object` of its span. */
static int64_t watch_loop(const void *op, const char *name, struct context where)
{
    enum landmark landmark = landmarks_identify(op, name);
    if (!own.top_op) {
        own.top_op = op;
        if (landmark != LANDMARK_CACHE_LOOKUP && landmark != LANDMARK_BACKWARD)
            model_calls_note_op(name, where, landmark == LANDMARK_REGION);
    }
    return compiled_steps_begin_op(op, landmark, where) ? where.site : 0;
}

CALLBACK_RETURNING_OBJECT(start_function, on_op_start);
void *on_op_start(void **context, const void *op)
{
    const char *name = torch.name(op);
    if (is_recording(name, false)) {
        uint8_t scope = ((const uint8_t *)op)[record_function.scope];
        struct context where = context_update(op);
        struct tape_span_begin span =
            span_of(op, scope == SCOPE_BACKWARD ? TAPE_SPAN_BACKWARD : TAPE_SPAN_OP);
        span.object = watch_loop(op, name, where);
        shape_sampling_note_op();
        timer_begin(&span, name);
        if (!selection_wants_ops())
            context_forget();
        else if (records_shapes)
            put_shapes(op, scope, name, where);
        survey_schedule();
    }
    *context = NULL;
    return context;
}

CALLBACK_RETURNING_OBJECT(start_function, on_range_start);
void *on_range_start(void **context, const void *op)
{
    const char *name = torch.name(op);
    bool is_optimizer = starts_with(name, OPTIMIZER_PREFIX);
    if (is_recording(name, is_optimizer)) {
        /* Python goes on while a user range is open. */
        struct context where = context_update(NULL);
        struct tape_span_begin span = span_of(op, TAPE_SPAN_LABEL);
        if (step_counter_is_in_update && !own.top_op)
            step_counter_leave_update();
        if (is_optimizer) {
            span.object = where.optimizer;
            begin_optimizer_range(name, where.optimizer);
        }
        timer_begin(&span, name);
        if (!selection_wants_ops())
            context_forget();
        survey_schedule();
    }
    *context = NULL;
    return context;
}

static void on_op_end(const void *op, void *context)
{
    (void)context;
    timer_end((int64_t)(uintptr_t)op);
    context_end_op(op);
    landmarks_end_op(op);
    compiled_steps_end_op(op);
    if (own.top_op == op)
        own.top_op = NULL;
    if (own.outer_op == op)
        own.outer_op = NULL;
    survey_schedule();
}

static void on_range_end(const void *op, void *context)
{
    (void)context;
    /* First, because the end of a step may switch ops off. */
    const char *name = torch.name(op);
    bool is_update = starts_with(name, STEP_PREFIX);
    if (is_update)
        survey_want_optimizers();
    if (is_update || starts_with(name, LOOPS_FETCH_PREFIX))
        loops_next_turn();
    timer_end((int64_t)(uintptr_t)op);
    if (!selection_wants_ops()) {
        context_forget();
        landmarks_expect_backward();
    }
    survey_schedule();
}

/* A span of no length stands for the pass. */
static void on_unrecorded_backward(void)
{
    struct tape_span_begin span = {
        .id = timer_new_id(), .kind = TAPE_SPAN_BACKWARD, .sequence = -1, .object = true};
    compiled_steps_note_backward();
    timer_begin(&span, TAPE_UNRECORDED_OP);
    timer_end(span.id);
}

static bool reads_inputs(void *library)
{
    bool fits = operands_calibrate(library);
    if (!fits)
        tape_warn("shapes and FLOPs are not recorded: steptape does not know how this version of "
                  "PyTorch passes inputs to ops");
    return fits;
}

static void add_callbacks(void *library, bool reads_tensors)
{
    bool wants_operands = !settings_leave_out(TAPE_WITHOUT_FLOPS | TAPE_WITHOUT_OPS);
    bool has_inputs =
        reads_tensors && (wants_operands || settings.wants_shapes) && reads_inputs(library);
    records_shapes = has_inputs && settings.wants_shapes;
    ranges_handle = torch.add_callback((struct callback){.start = ENTRY_OF(on_range_start),
                                                         .end = on_range_end,
                                                         .sampling_probability = 1,
                                                         .scopes = {[SCOPE_USER] = true}});
    ops_handle = torch.add_callback((struct callback){
        .start = ENTRY_OF(on_op_start),
        .end = on_op_end,
        .sampling_probability = 1,
        .scopes = {[SCOPE_OP] = true, [SCOPE_BACKWARD] = true},
        .needs_inputs = records_shapes,
    });
    if (!settings_leave_out(TAPE_WITHOUT_OPS))
        landmarks_start(on_op_start, on_op_end, on_unrecorded_backward);
    selection_set_switch(switch_ops);
    if (has_inputs && wants_operands)
        operands_add_callback();
}

void pytorch_put_source(void)
{
    if (!ops_handle && !ops_problem)
        return;
    tape_name detail = tape_intern_string(ops_problem ? ops_problem : "PyTorch");
    tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_FRAMEWORK, !ops_problem, detail, 0});
}

void pytorch_hook_ops(void *library, bool reads_tensors)
{
    const char *problem = record_function_load(library);
    if (problem)
        tape_warn("PyTorch ops are not recorded: %s", problem);
    else
        add_callbacks(library, reads_tensors);
    ops_problem = problem;
    pytorch_put_source();
}
