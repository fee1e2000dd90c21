#include "tests/hardware/probes/calls.h"

enum {
    MOST_NODES = 4096
};

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name
#define RUNTIME_CALL(name) CUPTI_RUNTIME_TRACE_CBID_##name

/* Those that the probes make, and the frequent ones of a PyTorch job that the agent follows. */
static const CUpti_CallbackId driver_calls[] = {
    CALL(cuLaunchKernel),
    CALL(cuLaunchKernelEx),
    CALL(cuGraphLaunch),
    CALL(cuMemcpyHtoD_v2),
    CALL(cuMemcpyDtoDAsync_v2),
    CALL(cuMemsetD8Async),
    CALL(cuMemAlloc_v2),
    CALL(cuMemAllocAsync),
    CALL(cuMemFree_v2),
    CALL(cuMemCreate),
    CALL(cuMemMap),
    CALL(cuMemSetAccess),
    CALL(cuMemUnmap),
    CALL(cuMemRelease),
    CALL(cuStreamWaitValue32_v2),
    CALL(cuLaunchHostFunc),
    CALL(cuMemHostRegister_v2),
    CALL(cuGraphInstantiateWithFlags),
};
static const CUpti_CallbackId runtime_calls[] = {
    RUNTIME_CALL(cudaLaunchKernel_v7000), RUNTIME_CALL(cudaLaunchKernelExC_v11060),
    RUNTIME_CALL(cudaGraphLaunch_v10000), RUNTIME_CALL(cudaMemcpyAsync_v3020),
    RUNTIME_CALL(cudaMemsetAsync_v3020),  RUNTIME_CALL(cudaMalloc_v3020),
    RUNTIME_CALL(cudaMallocAsync_v11020),
};

static _Thread_local uint32_t last_correlation, open_correlation;
static _Thread_local struct call_end last_end;

/* In the order of their announcement, so an original comes before its clones. */
static struct node {
    uint64_t id, original;
    uint32_t correlation;
} nodes[MOST_NODES];
static int node_count;

void calls_enable(CUpti_SubscriberHandle subscriber)
{
    CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
          CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
          CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    for (size_t i = 0; i < COUNT_OF(driver_calls); i++)
        CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, driver_calls[i]);
    for (size_t i = 0; i < COUNT_OF(runtime_calls); i++)
        CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, runtime_calls[i]);
}

static void on_node(bool is_clone, const CUpti_GraphData *graph)
{
    if (node_count == MOST_NODES || (!is_clone && !open_correlation))
        return;
    struct node *node = &nodes[node_count++];
    CUPTI(cuptiGetGraphNodeId, graph->node, &node->id);
    if (is_clone)
        CUPTI(cuptiGetGraphNodeId, graph->originalNode, &node->original);
    else
        node->correlation = open_correlation;
}

/* Through each call's own struct. Returns -1 for a call that allocates nothing. */
static int64_t requested_bytes(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *parameters)
{
    bool is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
    if (is_driver && id == CALL(cuMemAlloc_v2))
        return (int64_t)((const cuMemAlloc_v2_params *)parameters)->bytesize;
    if (is_driver && id == CALL(cuMemAllocAsync))
        return (int64_t)((const cuMemAllocAsync_params *)parameters)->bytesize;
    if (!is_driver && id == RUNTIME_CALL(cudaMalloc_v3020))
        return (int64_t)((const cudaMalloc_v3020_params *)parameters)->size;
    if (!is_driver && id == RUNTIME_CALL(cudaMallocAsync_v11020))
        return (int64_t)((const cudaMallocAsync_v11020_params *)parameters)->size;
    return -1;
}

static void on_end(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    open_correlation = 0;
    last_end = (struct call_end){call->correlationId, *(int *)call->functionReturnValue, -1, -1};
    if (!last_end.result || !call->functionParams)
        return;
    uint32_t device;
    last_end.bytes = requested_bytes(domain, id, call->functionParams);
    if (CUPTI_FUNCTION(cuptiGetDeviceId)(call->context, &device) == CUPTI_SUCCESS)
        last_end.device = device;
}

void calls_on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data)
{
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_node(id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                ((const CUpti_ResourceData *)data)->resourceDescriptor);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        const CUpti_CallbackData *call = data;
        if (call->callbackSite == CUPTI_API_ENTER)
            last_correlation = open_correlation = call->correlationId;
        else
            on_end(domain, id, call);
    }
}

uint32_t calls_take_correlation(void)
{
    uint32_t correlation = last_correlation;
    last_correlation = 0;
    return correlation;
}

struct call_end calls_take_end(void)
{
    struct call_end end = last_end;
    last_end = (struct call_end){0};
    return end;
}

uint32_t calls_captured_by(uint64_t graph_node)
{
    for (int i = node_count - 1; i >= 0; i--) {
        if (nodes[i].id != graph_node)
            continue;
        if (nodes[i].correlation)
            return nodes[i].correlation;
        graph_node = nodes[i].original;
    }
    return 0;
}
