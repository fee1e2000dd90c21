/* CUPTI's functions that only answer questions. */
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/graph.h"
#include "tests/simgpu/driver/settings.h"

#define ANSWER(known, pointer, value)                                                              \
    ((known) && (pointer) ? (*(pointer) = (value), CUPTI_SUCCESS) : CUPTI_ERROR_INVALID_PARAMETER)

static const char *const driver_names[MAX_CALLBACK_IDS] = {
#define NAME(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name,
#include "driver_functions.def"
#undef NAME
};

static const char *const runtime_names[MAX_CALLBACK_IDS] = {
#define NAME(name) [CUPTI_RUNTIME_TRACE_CBID_##name] = #name,
#include "runtime_callbacks.def"
#undef NAME
};

static const char *const result_names[CUPTI_ERROR_UNKNOWN + 1] = {
#define NAME(name) [name] = #name,
#include "cupti_results.def"
#undef NAME
};

CUptiResult simgpu_cuptiGetVersion(uint32_t *version)
{
    rules_check_query("cuptiGetVersion");
    if (cupti_release()->number >= 1303 && quirk_value(QUIRK_CUPTI_ERROR) == CUPTI_ERROR_UNKNOWN)
        return CUPTI_ERROR_UNKNOWN; /* As the real library does when it finds no driver. */
    return ANSWER(true, version, cupti_release()->api_version);
}

CUptiResult simgpu_cuptiGetResultString(CUptiResult result, const char **text)
{
    rules_check_query("cuptiGetResultString");
    return ANSWER((size_t)result < COUNT_OF(result_names) && result_names[result], text,
                  result_names[result]);
}

CUptiResult simgpu_cuptiGetErrorMessage(CUptiResult result, const char **text)
{
    return simgpu_cuptiGetResultString(result, text);
}

CUptiResult simgpu_cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    rules_check_frequent_call("cuptiGetCallbackName");
    const char *const *names = domain == CUPTI_CB_DOMAIN_DRIVER_API    ? driver_names
                               : domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_names
                                                                       : NULL;
    return ANSWER(names && callback_exists(domain, id) && names[id], name, names[id]);
}

CUptiResult simgpu_cuptiGetContextId(CUcontext context, uint32_t *id)
{
    rules_check_frequent_call("cuptiGetContextId");
    return context ? ANSWER(true, id, context->id) : CUPTI_ERROR_INVALID_CONTEXT;
}

CUptiResult simgpu_cuptiGetDeviceId(CUcontext context, uint32_t *id)
{
    rules_check_frequent_call("cuptiGetDeviceId");
    if (!context)
        context = context_current();
    return context ? ANSWER(true, id, context->device->ordinal) : CUPTI_ERROR_INVALID_DEVICE;
}

CUptiResult simgpu_cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                                      uint32_t *id)
{
    rules_check_frequent_call("cuptiGetStreamIdEx");
    if (!stream)
        stream = per_thread ? CU_STREAM_PER_THREAD : context ? context->null_stream : NULL;
    if (stream_resolve(&stream) != CUDA_SUCCESS || (context && stream->context != context))
        return CUPTI_ERROR_INVALID_STREAM;
    return ANSWER(true, id, stream->id);
}

CUptiResult simgpu_cuptiGetStreamId(CUcontext context, CUstream stream, uint32_t *id)
{
    return simgpu_cuptiGetStreamIdEx(context, stream, false, id);
}

CUptiResult simgpu_cuptiGetGraphId(CUgraph graph, uint32_t *id)
{
    rules_check_frequent_call("cuptiGetGraphId");
    return ANSWER(graph, id, graph->id);
}

CUptiResult simgpu_cuptiGetGraphExecId(CUgraphExec executable, uint32_t *id)
{
    return simgpu_cuptiGetGraphId((CUgraph)executable, id);
}

CUptiResult simgpu_cuptiGetGraphNodeId(CUgraphNode node, uint64_t *id)
{
    rules_check_frequent_call("cuptiGetGraphNodeId");
    return ANSWER(node, id, node->id);
}
