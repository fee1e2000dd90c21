#include "agent/jax/spans.h"

#include "agent/python/frames.h"
#include "agent/python/safe_point.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/survey.h"
#include "host_timers/timers.h"
#include "tape/rings.h"

int64_t spans_enter_hook(const void *token)
{
    int64_t site = context_update(token).site;
    context_hold(true);
    survey_schedule();
    return site;
}

void spans_leave_hook(const void *token)
{
    context_end_op(token);
    context_hold(false);
    context_forget();
}

bool spans_is_called_from(const char *function, int depth)
{
    py_thread *thread = context_is_started() ? python_enter_thread() : NULL;
    if (!thread)
        return false;
    const py_frame *frame = python_top_frame(thread);
    while (frame && !python_frame_is_named(frame, function))
        frame = --depth ? python_frame_caller(frame) : NULL;
    python_leave_thread(thread);
    return frame;
}

static int64_t begin(enum tape_span_kind kind, tape_name path, tape_name type)
{
    struct tape_span_begin span = {timer_new_id(), path, kind, .sequence = -1, .domain = type};
    tape_put(TAPE_SPAN_BEGIN, &span);
    return span.id;
}

int64_t spans_begin_node(tape_name path, tape_name type)
{
    return begin(TAPE_SPAN_GRAPH_NODE, path, type);
}

int64_t spans_begin_holder(tape_name path, tape_name type)
{
    return begin(TAPE_SPAN_GRAPH_HOLDER, path, type);
}

void spans_end(int64_t id)
{
    tape_put(TAPE_SPAN_END, &(struct tape_span_end){id});
}
