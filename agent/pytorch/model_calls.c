#include "agent/pytorch/model_calls.h"

#include "agent/python/safe_point.h"
#include "agent/pytorch/stack.h"
#include "host_timers/loops.h"
#include "host_timers/selection.h"
#include "tape/names.h"
#include "tape/regions.h"

enum {
    /* It is under the first steps, and over the tokens of most short replies, whose first call may
     * go another way. */
    CALLS_BEFORE_TRUST = 64
};

/* Only the first thread that runs an op in a module counts, as in the reducer. */
static _Atomic bool has_caller;
static TAPE_THREAD_LOCAL bool is_caller;
/* Until there is such a thread, the first compiled function stands for the model. */
static _Atomic int64_t first_function = -1;

/* The rest belongs to that thread. The pointers are only compared. */
static struct {
    int64_t module, site, last_site;
    tape_name name;
    bool has_left_model;
    bool awaits_work; /* of the call that this op has begun */
    bool awaits_compiled_work;
} first_op;

static struct work_place {
    const py_object *code, *module;
    int64_t offset;
    uint64_t site; /* of the frames inside the model */
} first_work;

static const py_object *module_call_code; /* of the function through which modules are called */
static bool was_at_first_work, was_in_module;
static int64_t calls_marked; /* in a row */

static bool is_watching(void)
{
    return !loops_have_steps() && selection_is_by_budget();
}

static bool begins_call(const char *name, struct context where)
{
    if (!first_op.module) {
        first_op.module = where.module;
        first_op.name = tape_intern_again(name);
        first_op.site = where.site;
    }
    if (where.module != first_op.module || tape_intern_again(name) != first_op.name)
        return false;
    bool begins =
        first_op.has_left_model || where.site == first_op.site || where.site == first_op.last_site;
    first_op.site = begins ? where.site : first_op.site;
    first_op.last_site = where.site;
    return begins;
}

static bool is_first_function(const char *region)
{
    int64_t function = tape_region_function(region), first = -1;
    return atomic_compare_exchange_strong(&first_function, &first, function) || first == function;
}

void model_calls_note_op(const char *name, struct context where, bool is_compiled_region)
{
    /* The compiler runs ops of its own on the model, which are no call of it. */
    if (!is_watching() || !name || where.flags & TAPE_IN_COMPILED_CODE)
        return;
    if (where.module && !is_caller && !has_caller) {
        is_caller = !atomic_exchange(&has_caller, true);
        if (is_caller && first_function >= 0)
            loops_restart();
    }
    if (is_compiled_region && !has_caller && is_first_function(name))
        loops_note_model_call(true);
    if (!is_caller)
        return;
    /* A region's name changes with each compilation. */
    bool begins = where.module && begins_call(is_compiled_region ? "" : name, where);
    first_op.has_left_model = !where.module;
    if (begins && is_compiled_region) {
        /* A region marks where its call begins, but only the frames show where the call ends. */
        first_op.awaits_compiled_work = !module_call_code;
        loops_note_model_call(true);
    } else if (begins) {
        calls_marked = first_op.awaits_work ? 0 : calls_marked;
        first_op.awaits_work = true;
    }
}

static bool is_in_module(const py_frame *frame)
{
    while (frame && python_frame_code(frame) != module_call_code)
        frame = python_frame_caller(frame);
    return frame;
}

/* Most places differ in their top frame already, and need no more reading. */
static struct work_place read_place(bool reads_all, bool *is_inside)
{
    py_thread *thread = python_enter_thread();
    const py_frame *top = python_top_frame(thread);
    struct work_place place = {0};
    if (top)
        place = (struct work_place){python_frame_code(top), .offset = python_frame_offset(top)};
    if (top &&
        (reads_all || (place.code == first_work.code && place.offset == first_work.offset))) {
        struct stack stack;
        stack_read(&stack, top);
        place.module = stack.module_count ? stack.modules[0] : NULL;
        place.site = stack.model_site;
        module_call_code = place.module ? stack.module_call_code : module_call_code;
    }
    *is_inside = is_in_module(top);
    if (thread)
        python_leave_thread(thread);
    return place;
}

static __attribute__((noinline)) bool note_work(void)
{
    bool was_inside = was_in_module;
    struct work_place place =
        read_place(first_op.awaits_work || first_op.awaits_compiled_work, &was_in_module);
    first_op.awaits_compiled_work = false;
    bool is_there = place.module && memcmp(&place, &first_work, sizeof(place)) == 0;
    bool has_arrived = is_there && !was_at_first_work, has_ops = selection_wants_ops();
    was_at_first_work = is_there;
    if (first_op.awaits_work) {
        first_op.awaits_work = false;
        calls_marked = has_arrived ? calls_marked + 1 : 0;
        first_work = place;
        was_at_first_work = true;
        loops_note_model_call(calls_marked >= CALLS_BEFORE_TRUST);
    } else if (has_arrived && has_ops) {
        calls_marked = 0;
    } else if (has_arrived && calls_marked >= CALLS_BEFORE_TRUST) {
        /* First, because the reducer heeds it only while ops are off. */
        context_put_with(TAPE_STARTS_MODEL_CALL);
        first_op.has_left_model = false;
        loops_note_model_call(true);
        return true;
    }
    return was_in_module != was_inside;
}

bool model_calls_note_work(void)
{
    return is_caller && is_watching() && note_work();
}

void model_calls_after_fork(void)
{
    has_caller = is_caller = false;
    first_function = -1;
    memset(&first_op, 0, sizeof(first_op));
    calls_marked = 0;
}
