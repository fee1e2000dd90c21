#include "agent/pytorch/survey.h"

#include "agent/python/errors.h"
#include "agent/python/objects.h"
#include "agent/python/safe_point.h"
#include "agent/pytorch/dynamo.h"
#include "agent/pytorch/labels.h"
#include "agent/pytorch/paths.h"
#include "agent/pytorch/roles.h"
#include "agent/settings.h"
#include "host_timers/selection.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>

static _Atomic unsigned wanted;
static _Atomic bool is_started, has_large_block;
static void (*on_modules_named)(void);

/* Statements are told apart by the addresses of their code. Python would give a freed one's address
 * to the next, so the latest is kept alive. */
static void hold_statement(py_object *code)
{
    static py_object *held;
    py.Py_IncRef(code);
    py.Py_DecRef(held);
    held = code;
}

/* A hook's pointer may be stale by now, so we go by what the threads' frames hold. */
static void survey_threads(unsigned tasks, bool only_with_replicas)
{
    for (py_thread *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main()); thread;
         thread = py.PyThreadState_Next(thread)) {
        const py_frame *top = python_top_frame(thread);
        struct stack stack;
        stack_read(&stack, top);
        if (only_with_replicas && !stack.replicas)
            continue;
        if (tasks & SURVEY_CALLED_MODULES)
            paths_name_called(top, &stack, roles_label_module);
        if (tasks & SURVEY_RUNNING_OPTIMIZERS && stack.optimizer)
            roles_label_optimizer(stack.optimizer);
        if (tasks & SURVEY_STATEMENT && stack.statement)
            hold_statement(stack.statement);
    }
}

/* A module whose first op fails has left the stack by the next safe point. */
static void name_failed_modules(py_object *error)
{
    struct stack stack;
    stack_read_traceback(&stack, error);
    paths_name_called(NULL, &stack, roles_label_module);
}

/* `error` is the exception that is under way, or NULL. */
static void survey_after(py_object *error)
{
    if (!tape_rings_are_open())
        return;
    unsigned tasks = atomic_exchange(&wanted, 0);
    if (!tasks)
        return;
    if (tasks & (SURVEY_NEW_TAPE | SURVEY_ALL_PATHS))
        paths_put_all();
    if (tasks & SURVEY_NEW_TAPE)
        labels_forget_all();
    /* DataParallel's caller goes first, or its workers' copies would pass for new models. */
    if (tasks & SURVEY_CALLED_MODULES)
        survey_threads(SURVEY_CALLED_MODULES, true);
    if (tasks != SURVEY_COMPILER)
        survey_threads(tasks, false);
    if (tasks & SURVEY_CALLED_MODULES) {
        if (tasks & SURVEY_ALL_TENSORS)
            name_failed_modules(error);
        modules_drop_notes();
        /* A new module's mode is known only now, and it may run no second op. */
        on_modules_named();
    }
    if (tasks & (SURVEY_ALL_TENSORS | SURVEY_NEW_TAPE))
        roles_label_all();
    if (tasks & SURVEY_MOVED_MODULES)
        modules_take_moved(roles_label_module);
    roles_finish();
    dynamo_survey(tasks & (SURVEY_NEW_TAPE | SURVEY_ALL_PATHS));
}

static void survey(void)
{
    survey_after(python_handled_error());
}

/* cuBLAS, cuDNN and the host allocator raise a plain RuntimeError. The last is JAX's. */
static bool is_out_of_memory(py_object *error)
{
    static const char *const messages[] = {"CUDA out of memory", "CUDA error: out of memory",
                                           "_STATUS_ALLOC_FAILED", "can't allocate memory",
                                           "RESOURCE_EXHAUSTED"};
    for (size_t i = 0; i < sizeof(messages) / sizeof(*messages); i++) {
        if (strstr(python_error_message(error), messages[i]))
            return true;
    }
    return python_is_instance(error, python_global("torch.cuda", "OutOfMemoryError"));
}

/* There may be no further safe point. */
static void on_fatal_error(py_object *error)
{
    survey_after(error);
    /* Only its class: the message may hold anything. */
    tape_put(TAPE_JOB_ERROR,
             &(struct tape_job_error){python_error_has_cause(error, is_out_of_memory),
                                      error ? tape_intern_string(python_type_name(error)) : 0, 0});
}

void survey_start(void (*refresh_context)(void))
{
    on_modules_named = refresh_context;
    python_set_safe_point(survey);
    python_watch_for_fatal_error(on_fatal_error);
    is_started = true;
}

void survey_want(enum survey_task task)
{
    wanted |= task;
}

void survey_want_optimizers(void)
{
    if (!settings_leave_out(TAPE_WITHOUT_MEMORY) &&
        (selection_wants_ops() || atomic_exchange(&has_large_block, false)))
        survey_want(SURVEY_RUNNING_OPTIMIZERS);
}

void survey_note_large_block(void)
{
    has_large_block = true;
}

void survey_schedule(void)
{
    if (atomic_load_explicit(&wanted, memory_order_relaxed) && is_started && tape_rings_are_open())
        python_request_safe_point();
}
