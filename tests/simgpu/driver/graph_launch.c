/* Executable graphs. A launch runs the nodes one after another, on the launching stream. */
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/graph.h"

/* NOLINTBEGIN(misc-no-recursion): graphs nest. */

static bool put_in_order(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        for (size_t j = 0; j < graph->nodes.items[i]->body_count; j++)
            if (!put_in_order(graph->nodes.items[i]->bodies[j]))
                return false;
    return graph_sort(graph, &graph->order);
}

/* `whole` is the launch's first piece of work, with the end of its last. */
static void run_work(CUgraphNode node, CUstream stream, struct work *whole)
{
    struct work work = node->content.work;
    work.graph_id = node->graph->id;
    work.node_id = node->id;
    copy_perform(&work);
    stream_schedule(stream, &work);
    work_report(&work);
    if (!whole->graph_id)
        *whole = work;
    whole->end_ns = work.end_ns;
}

static CUresult run_graph(CUgraph graph, CUstream stream, struct work *whole);

static CUresult run_node(CUgraphNode node, CUstream stream, struct work *whole)
{
    const struct node_content *content = &node->content;
    if (node->body_count) {
        size_t taken = content->type == NODE_TYPE_CONDITIONAL ? content->condition.taken : 0;
        return taken < node->body_count ? run_graph(node->bodies[taken], stream, whole)
                                        : CUDA_SUCCESS;
    }
    switch (content->type) {
    case CU_GRAPH_NODE_TYPE_HOST:
        return stream_run_on_host(stream, content->host.fn, content->host.userData);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return event_record(content->event, stream);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return event_hold_stream(content->event, stream);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    default:
        run_work(node, stream, whole);
        return CUDA_SUCCESS;
    }
}

static CUresult run_graph(CUgraph graph, CUstream stream, struct work *whole)
{
    for (size_t i = 0; i < graph->order.count; i++)
        if (!graph->order.items[i]->disabled)
            TRY(run_node(graph->order.items[i], stream, whole));
    return CUDA_SUCCESS;
}

/* NOLINTEND(misc-no-recursion) */

static CUresult launch(CUgraph graph, CUstream stream)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(stream_resolve(&stream));
    TRY(graph_refuse(stream));
    struct work whole = {0};
    TRY(run_graph(graph, stream, &whole));
    if (!whole.graph_id)
        return CUDA_SUCCESS;
    record_graph_launch(&whole);
    return stream_throttle(stream, &whole);
}

static CUresult instantiate(CUgraphExec *executable, CUgraph original)
{
    if (!executable || !original)
        return CUDA_ERROR_INVALID_VALUE;
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATE_STARTING,
                   (CUpti_GraphData){.graph = original});
    CUgraph copy = graph_copy(original, true);
    if (!put_in_order(copy)) {
        graph_destroy(copy);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *executable = (CUgraphExec)copy;
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED,
                   (CUpti_GraphData){.graph = original, .graphExec = *executable});
    return CUDA_SUCCESS;
}

static CUresult instantiate_and_report(CUgraphExec *executable, CUgraph original,
                                       CUDA_GRAPH_INSTANTIATE_PARAMS *options)
{
    if (!options)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = instantiate(executable, original);
    options->hErrNode_out = NULL;
    options->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

static CUresult destroy(CUgraphExec executable)
{
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHEXEC_DESTROY_STARTING,
                   (CUpti_GraphData){.graph = (CUgraph)executable, .graphExec = executable});
    graph_destroy((CUgraph)executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    return TRACED(cuGraphInstantiateWithFlags, instantiate(executable, graph), executable, graph,
                  flags);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *options)
{
    return TRACED(cuGraphInstantiateWithParams, instantiate_and_report(executable, graph, options),
                  executable, graph, options);
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    CUstream resolved = stream;
    return TRACED(cuGraphUpload, executable ? stream_resolve(&resolved) : CUDA_ERROR_INVALID_VALUE,
                  executable, stream);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    return TRACED(cuGraphLaunch, launch((CUgraph)executable, stream), executable, stream);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return TRACED(cuGraphExecDestroy, destroy(executable), executable);
}

/* Graphs take no memory, so there is none to count or give back. */
CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    return TRACED(cuDeviceGetGraphMemAttribute, GIVE((cuuint64_t *)value, 0), device, attribute,
                  value);
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    return TRACED(cuDeviceGraphMemTrim, CUDA_SUCCESS, device);
}
