#include "agent/pytorch/context.h"

#include "agent/python/cells.h"
#include "agent/python/collector.h"
#include "agent/python/files.h"
#include "agent/python/layout.h"
#include "agent/python/objects.h"
#include "agent/python/safe_point.h"
#include "agent/python/sampler.h"
#include "agent/pytorch/clues.h"
#include "agent/pytorch/modules.h"
#include "agent/pytorch/stack.h"
#include "agent/pytorch/strays.h"
#include "agent/pytorch/survey.h"
#include "host_timers/selection.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define RECORDS_GRADIENTS "_ZN3c108GradMode10is_enabledEv"

enum {
    MAX_READS_PER_MODE = 32,
};

static _Atomic bool is_started;
static _Atomic bool has_module_moved;
static bool (*records_gradients)(void);

static TAPE_THREAD_LOCAL struct {
    /* While this op is open, its frame cannot end; so the same frame means the same stack. */
    const void *op;
    const py_frame *frame;
    int32_t offset;
    uint16_t changes;
    bool is_unsharding, is_held;
    int64_t optimizer;
    const py_object *statement; /* the last that this thread was in; only compared */
    struct tape_context last_put;
    /* The call of an outermost module, as of its first op. */
    struct model_call {
        uint32_t caller, first_op; /* Each is a hash of a module and a site, and is never 0. */
        enum module_mode mode;
        unsigned reads; /* of the stack, since */
    } call;
} own;

static void note_collection_place(void)
{
    context_update(NULL);
}

static const char *start_python(void *library, const char *framework)
{
    const char *problem = context_is_started() ? NULL : python_load_api(library);
    if (problem)
        return problem;
    struct python_quiet quiet = python_begin_quiet();
    problem = context_is_started() ? NULL : python_choose_layout();
    if (!problem)
        python_find_libraries(framework);
    if (!problem && !context_is_started()) {
        python_watch_cells();
        sampler_prepare(library);
        survey_start(context_refresh);
        python_watch_collector(note_collection_place);
    }
    python_end_quiet(quiet);
    return problem;
}

bool context_start(void *library, const char *framework)
{
    if (!python_is_running(library))
        return false;
    records_gradients = records_gradients ?: dlsym(library, RECORDS_GRADIENTS);
    const char *problem = start_python(library, framework);
    if (problem)
        tape_warn("modules and source lines are not recorded: %s", problem);
    is_started = !problem;
    return !problem;
}

bool context_is_started(void)
{
    return atomic_load_explicit(&is_started, memory_order_acquire);
}

/* A wrapper's mode is not kept in step with its model's, so it counts only if that is not seen. */
static enum module_mode read_mode(const struct stack *stack)
{
    enum module_mode mode = MODE_UNKNOWN;
    for (int i = stack->module_count - 1; i >= 0; i--) {
        const struct module *module = modules_find_watched(stack->modules[i]);
        if (!module)
            break;
        enum module_mode own_mode = module_mode(module);
        mode = own_mode == MODE_UNKNOWN ? mode : own_mode;
        if (!module->is_wrapper)
            break;
    }
    return mode;
}

static uint32_t place_hash(const py_object *module, uint64_t site)
{
    return hash_address((uintptr_t)module ^ site, 32) | 1;
}

/* Reading the mode takes a system call, so it is done when a call of the model may have begun:
 * from a new place, or with the same first op as the last. Any other change shows a little later.
 */
static bool is_evaluating(const struct stack *stack)
{
    struct model_call *call = &own.call;
    if (!stack->module_count) {
        call->caller = 0;
        return false;
    }
    uint32_t caller = place_hash(stack->modules[stack->module_count - 1], stack->call_site);
    uint32_t op = place_hash(stack->modules[0], stack->site);
    if (caller != call->caller || op == call->first_op) {
        *call = (struct model_call){caller, op, read_mode(stack), 0};
    } else if (++call->reads % MAX_READS_PER_MODE == 0 || call->mode == MODE_UNKNOWN ||
               !selection_wants_ops()) {
        call->mode = read_mode(stack);
    }
    return call->mode == MODE_EVALUATION;
}

static int64_t note_innermost(const struct stack *stack, bool *is_new)
{
    py_object *object = stack->modules[0];
    const struct module *module = modules_find_watched(object);
    const struct module *caller =
        !module && stack->module_count > 1 ? modules_find_watched(stack->modules[1]) : NULL;
    int64_t stray = caller ? strays_find(caller, object, stack->site) : 0;
    if (!module && !stray)
        module = modules_note(object, stack->site, is_new);
    return module ? module->id : stray;
}

static int64_t note_modules(const struct stack *stack)
{
    if (stack->moving) {
        modules_note_move(stack->moving);
        has_module_moved = true;
    }
    if (!stack->module_count)
        return 0;
    bool is_new = false;
    int64_t innermost = note_innermost(stack, &is_new);
    modules_note(stack->modules[stack->module_count - 1], 0, &is_new);
    if (is_new)
        survey_want(SURVEY_CALLED_MODULES);
    if (has_module_moved && !stack->moving && atomic_exchange(&has_module_moved, false))
        survey_want(SURVEY_MOVED_MODULES);
    return innermost;
}

static void put_if_changed(const struct tape_context *context)
{
    if (memcmp(context, &own.last_put, sizeof(*context)) == 0)
        return;
    own.last_put = *context;
    own.changes++;
    tape_put(TAPE_CONTEXT, context);
}

bool context_records_gradients(void)
{
    return !records_gradients || records_gradients();
}

static int64_t flags_without_ops(const struct stack *stack)
{
    return !selection_wants_ops() && stack->site && !context_records_gradients()
               ? TAPE_WITHOUT_GRADIENTS
               : 0;
}

static void read_stack(const py_frame *top, int64_t flags)
{
    struct stack stack;
    stack_read(&stack, top);
    bool is_new = stack.statement && stack.statement != own.statement;
    bool is_after_prompt = is_new && own.statement;
    if (is_new) {
        own.statement = stack.statement;
        survey_want(SURVEY_STATEMENT);
    }
    int line = stack.user_frame ? python_frame_line(stack.user_frame) : 0;
    put_if_changed(&(struct tape_context){
        .module = note_modules(&stack),
        .file = stack.user_file,
        .line = line,
        .flags = (stack.is_compiled ? TAPE_IN_COMPILED_CODE : 0) |
                 (stack.is_saving ? TAPE_IN_SAVE : 0) | (is_after_prompt ? TAPE_AFTER_PROMPT : 0) |
                 (stack.is_in_state_dict ? TAPE_IN_STATE_DICT : 0) |
                 (is_evaluating(&stack) ? TAPE_IN_EVALUATION : 0) | clues_in_stack(&stack) |
                 flags_without_ops(&stack) | flags,
        .site = (int64_t)stack.site,
        .stack = stack_name(&stack, line),
        .call_site = stack.module_count ? (int64_t)stack.call_site : 0,
    });
    own.is_unsharding = stack.is_unsharding;
    own.optimizer = (int64_t)(uintptr_t)stack.optimizer;
}

static struct context update(const void *op, int64_t flags)
{
    if (!context_is_started())
        return (struct context){0};
    py_thread *thread = python_enter_thread();
    const py_frame *top = python_top_frame(thread);
    /* Compiled code opens ops from Python, and then moves on in the same frame. */
    int32_t offset = top ? (int32_t)python_frame_offset(top) : 0;
    if (!own.op || own.frame != top || own.offset != offset) {
        read_stack(top, flags);
        own.op = op;
        own.frame = top;
        own.offset = offset;
    }
    if (thread)
        python_leave_thread(thread);
    return (struct context){own.changes, own.optimizer, own.last_put.module, own.last_put.site,
                            own.last_put.flags};
}

struct context context_update(const void *op)
{
    return update(op, 0);
}

tape_name context_stack(void)
{
    return own.last_put.stack;
}

bool context_was_unsharding(void)
{
    return own.is_unsharding;
}

void context_put_with(enum tape_context_flag flag)
{
    own.op = NULL;
    update(NULL, flag);
}

void context_end_op(const void *op)
{
    if (own.op == op)
        own.op = NULL;
}

void context_refresh(void)
{
    if (own.last_put.site)
        context_update(NULL);
}

void context_hold(bool holds)
{
    own.is_held = holds;
}

void context_forget(void)
{
    if (!own.last_put.site || own.is_held)
        return;
    put_if_changed(&(struct tape_context){0});
    own.op = NULL;
}

void context_after_fork(void)
{
    memset(&own, 0, sizeof(own));
    python_safe_point_after_fork();
    sampler_after_fork();
    survey_want(SURVEY_NEW_TAPE);
}
