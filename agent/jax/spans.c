#include "agent/jax/spans.h"

#include "agent/pytorch/context.h"
#include "agent/pytorch/survey.h"
#include "host_timers/timers.h"
#include "tape/rings.h"

int64_t spans_enter_hook(const void *token)
{
    int64_t site = context_update(token).site;
    survey_schedule();
    return site;
}

void spans_leave_hook(const void *token)
{
    context_end_op(token);
    context_forget();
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
