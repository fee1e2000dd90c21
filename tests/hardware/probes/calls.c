#include "tests/hardware/probes/calls.h"

enum {
    MOST_NODES = 4096
};

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name

static const CUpti_CallbackId followed_calls[] = {
    CALL(cuLaunchKernel), CALL(cuMemcpyHtoD_v2), CALL(cuMemcpyDtoDAsync_v2), CALL(cuMemsetD8Async),
    CALL(cuMemAlloc_v2),  CALL(cuMemFree_v2),    CALL(cuGraphLaunch),        CALL(cuMemCreate),
    CALL(cuMemMap),       CALL(cuMemUnmap),      CALL(cuMemRelease),
};

static _Thread_local uint32_t last_correlation, open_correlation;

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
    for (size_t i = 0; i < COUNT_OF(followed_calls); i++)
        CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, followed_calls[i]);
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

void calls_on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data)
{
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_node(id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                ((const CUpti_ResourceData *)data)->resourceDescriptor);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        const CUpti_CallbackData *call = data;
        if (call->callbackSite == CUPTI_API_ENTER)
            last_correlation = open_correlation = call->correlationId;
        else
            open_correlation = 0;
    }
}

uint32_t calls_take_correlation(void)
{
    uint32_t correlation = last_correlation;
    last_correlation = 0;
    return correlation;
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
