/* External correlation: each thread's stacks of the client's own ids. */
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/cupti/rules.h"

#include "tests/simgpu/common/base.h"

struct id_stack {
    uint64_t *ids;
    size_t depth;
};

static _Thread_local struct id_stack stacks[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

CUptiResult simgpu_cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                          uint64_t id)
{
    rules_check_frequent_call("cuptiActivityPushExternalCorrelationId");
    if (!kind || (size_t)kind >= COUNT_OF(stacks))
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct id_stack *stack = &stacks[kind];
    GROW(stack->ids, stack->depth);
    stack->ids[stack->depth++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                         uint64_t *id)
{
    rules_check_frequent_call("cuptiActivityPopExternalCorrelationId");
    if (!kind || (size_t)kind >= COUNT_OF(stacks))
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct id_stack *stack = &stacks[kind];
    if (!stack->depth)
        return CUPTI_ERROR_QUEUE_EMPTY;
    stack->depth--;
    if (id)
        *id = stack->ids[stack->depth];
    return CUPTI_SUCCESS;
}

void record_external_ids(uint32_t correlation)
{
    if (!activity_wants(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION))
        return;
    for (size_t kind = 0; kind < COUNT_OF(stacks); kind++) {
        if (!stacks[kind].depth)
            continue;
        CUpti_ActivityExternalCorrelation record = {
            .kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
            .externalKind = (CUpti_ExternalCorrelationKind)kind,
            .externalId = stacks[kind].ids[stacks[kind].depth - 1],
            .correlationId = correlation};
        buffers_append(&record, sizeof(record), 0, correlation);
    }
}
