/* Two global at::RecordFunction callbacks: one for user ranges, which find steps and so stay on,
 * and one for ops and backward functions. */
#include "agent/pytorch/adapter.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/shapes.h"
#include "agent/pytorch/survey.h"
#include "host_timers/selection.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#define OPTIMIZER_PREFIX "Optimizer."
#define STEP_PREFIX OPTIMIZER_PREFIX "step#"
#define ENGINE_PREFIX "autograd::engine::"

/* at::RecordScope */
enum {
    SCOPE_OP = 0,
    SCOPE_BACKWARD = 1,
    SCOPE_USER = 7,
    SCOPE_COUNT = 10
};

/* Several times the size of an at::RecordFunction in any release. */
enum {
    PROBE_WORDS = 256
};

/* at::RecordFunctionCallback */
struct callback {
    void *(*start)(void **context, const void *op);
    void (*end)(const void *op, void *context);
    double sampling_probability;
    bool scopes[SCOPE_COUNT];
    bool needs_inputs, needs_outputs, needs_ids;
};

static struct {
    uint64_t (*add_callback)(struct callback callback);
    void (*remove_callback)(uint64_t handle);
    void (*disable_callback)(uint64_t handle);
    void (*enable_callback)(uint64_t handle);
    const char *(*name)(const void *op);
    void (*construct)(void *op, uint8_t scope);
    void (*destroy)(void *op);
} torch;

/* The accessors of these members are inline, so we find them in objects of our own making. */
static struct {
    size_t thread, scope, sequence, forward_thread;
} offsets;

static bool records_shapes;
static uint64_t ops_handle, ranges_handle;

/* The op whose nested ops need no shapes, unless it calls Python, which changes the context. */
static TAPE_THREAD_LOCAL struct {
    const void *outer_op;
    uint32_t outer_context;
} own;

/* They follow the sequence number. */
static struct inputs inputs_of(const void *op)
{
    struct inputs inputs;
    memcpy(&inputs, (const char *)op + offsets.sequence + sizeof(int64_t), sizeof(inputs));
    return inputs;
}

static int64_t read_integer(const void *op, size_t offset)
{
    int64_t value;
    memcpy(&value, (const char *)op + offset, sizeof(value));
    return value;
}

static bool starts_with(const char *name, const char *prefix)
{
    return name && strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Gradients are labelled when a step ends. If it was skipped or compiled there is no such range,
 * and the last chance is when zero_grad() starts. */
static void begin_optimizer_range(const char *name, int64_t optimizer)
{
    static _Atomic int64_t last_stepped;
    if (starts_with(name, STEP_PREFIX))
        last_stepped = optimizer;
    else if (atomic_exchange(&last_stepped, 0) != optimizer)
        survey_want_optimizers();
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
        shapes_put(inputs_of(op));
}

static void switch_ops(bool on)
{
    (on ? torch.enable_callback : torch.disable_callback)(ops_handle);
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
        .sequence = read_integer(op, offsets.sequence),
        .framework_thread =
            read_integer(op, kind == TAPE_SPAN_BACKWARD ? offsets.forward_thread : offsets.thread),
    };
}

/* Both return a null std::unique_ptr, through the x86-64 ABI's hidden first argument. */
static void *on_op_start(void **context, const void *op)
{
    const char *name = torch.name(op);
    if (is_recording(name, false)) {
        uint8_t scope = ((const uint8_t *)op)[offsets.scope];
        struct context where = context_update(op);
        struct tape_span_begin span =
            span_of(op, scope == SCOPE_BACKWARD ? TAPE_SPAN_BACKWARD : TAPE_SPAN_OP);
        timer_begin(&span, name);
        if (records_shapes)
            put_shapes(op, scope, name, where);
        survey_schedule();
    }
    *context = NULL;
    return context;
}

static void *on_range_start(void **context, const void *op)
{
    const char *name = torch.name(op);
    bool is_optimizer = starts_with(name, OPTIMIZER_PREFIX);
    if (is_recording(name, is_optimizer)) {
        /* Python goes on while a user range is open. */
        struct context where = context_update(NULL);
        struct tape_span_begin span = span_of(op, TAPE_SPAN_LABEL);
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
    if (own.outer_op == op)
        own.outer_op = NULL;
    survey_schedule();
}

static void on_range_end(const void *op, void *context)
{
    (void)context;
    /* First, because the end of a step may switch ops off. */
    if (starts_with(torch.name(op), STEP_PREFIX))
        survey_want_optimizers();
    timer_end((int64_t)(uintptr_t)op);
    if (!selection_wants_ops())
        context_forget();
    survey_schedule();
}

static size_t find_minus_one(const int64_t *words, size_t from)
{
    while (from < PROBE_WORDS && words[from] != -1)
        from++;
    return from;
}

/* In every release since 2.1: the thread is just before the scope; the sequence number and the
 * debug handle are the first two members that start at -1; the forward thread is three words before
 * the debug handle. */
static bool find_offsets(const int64_t *backward, const int64_t *user)
{
    size_t scope = 1;
    while (scope < PROBE_WORDS &&
           ((uint8_t)backward[scope] != SCOPE_BACKWARD || (uint8_t)user[scope] != SCOPE_USER))
        scope++;
    size_t sequence = find_minus_one(user, scope);
    size_t debug_handle = find_minus_one(user, sequence + 1);
    if (debug_handle >= PROBE_WORDS || debug_handle < sequence + 4 || user[scope - 1] <= 0 ||
        user[scope - 1] != backward[scope - 1] || user[debug_handle - 3] != 0)
        return false;
    offsets.thread = (scope - 1) * sizeof(int64_t);
    offsets.scope = scope * sizeof(int64_t);
    offsets.sequence = sequence * sizeof(int64_t);
    offsets.forward_thread = (debug_handle - 3) * sizeof(int64_t);
    return true;
}

static bool calibrate(void)
{
    /* An object learns its scope only if some callback wants it. */
    struct callback idle = {.sampling_probability = 1,
                            .scopes = {[SCOPE_BACKWARD] = true, [SCOPE_USER] = true}};
    uint64_t handle = torch.add_callback(idle);
    _Alignas(16) int64_t backward[PROBE_WORDS] = {0}, user[PROBE_WORDS] = {0};
    torch.construct(backward, SCOPE_BACKWARD);
    torch.construct(user, SCOPE_USER);
    bool found = find_offsets(backward, user);
    torch.destroy(user);
    torch.destroy(backward);
    torch.remove_callback(handle);
    return found;
}

static bool inputs_fit;

static void *on_probe_start(void **context, const void *op)
{
    inputs_fit |= shapes_are_of_probe(inputs_of(op));
    *context = NULL;
    return context;
}

static bool check_inputs(void *library)
{
    uint64_t handle = torch.add_callback((struct callback){.start = on_probe_start,
                                                           .sampling_probability = 1,
                                                           .scopes = {[SCOPE_OP] = true},
                                                           .needs_inputs = true});
    shapes_run_probe(library);
    torch.remove_callback(handle);
    if (!inputs_fit)
        tape_warn("shapes are not recorded: this version's inputs have an unknown layout");
    return inputs_fit;
}

/* Returns why ops cannot be recorded, or NULL. */
static const char *add_callback(void *library, bool with_shapes)
{
#ifndef __x86_64__
    return "its callbacks are supported on x86-64 only";
#endif
    torch.add_callback = dlsym(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
    torch.remove_callback = dlsym(library, "_ZN2at14removeCallbackEm");
    torch.name = dlsym(library, "_ZNK2at14RecordFunction4nameEv");
    torch.construct = dlsym(library, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE");
    torch.destroy = dlsym(library, "_ZN2at14RecordFunctionD1Ev");
    torch.disable_callback = dlsym(library, "_ZN2at15disableCallbackEm");
    torch.enable_callback = dlsym(library, "_ZN2at16reenableCallbackEm");
    if (!torch.add_callback || !torch.remove_callback || !torch.name || !torch.construct ||
        !torch.destroy || !torch.disable_callback || !torch.enable_callback)
        return "this build does not export RecordFunction";
    if (!calibrate())
        return "this version's RecordFunction has an unknown layout";
    records_shapes = with_shapes && check_inputs(library);
    ranges_handle = torch.add_callback((struct callback){.start = on_range_start,
                                                         .end = on_range_end,
                                                         .sampling_probability = 1,
                                                         .scopes = {[SCOPE_USER] = true}});
    ops_handle = torch.add_callback((struct callback){
        .start = on_op_start,
        .end = on_op_end,
        .sampling_probability = 1,
        .scopes = {[SCOPE_OP] = true, [SCOPE_BACKWARD] = true},
        .needs_inputs = records_shapes,
    });
    selection_set_switch(switch_ops);
    return NULL;
}

void pytorch_hook_ops(void *library, bool with_shapes)
{
    const char *problem = add_callback(library, with_shapes);
    if (problem)
        tape_warn("PyTorch ops are not recorded: %s", problem);
    tape_name detail = tape_intern_string(problem ? problem : "PyTorch");
    tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_FRAMEWORK, !problem, detail, 0});
}
