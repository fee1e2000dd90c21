/* Changing an executable graph in place. Its nodes keep their ids, and no node is created. */
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/driver/graph.h"

/* NOLINTBEGIN(misc-no-recursion): graphs nest. */

static CUgraphExecUpdateResultInfo compare_graphs(CUgraph old, CUgraph new);

static CUgraphExecUpdateResultInfo compare_nodes(CUgraphNode old, CUgraphNode new)
{
    if (old->content.type != new->content.type)
        return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, new,
                                             NULL};
    if (old->dependencies.count != new->dependencies.count || old->body_count != new->body_count)
        return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, new,
                                             NULL};
    for (size_t i = 0; i < new->dependencies.count; i++) {
        CUgraphNode from = new->dependencies.items[i];
        if (from->position != old->dependencies.items[i]->position)
            return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, new,
                                                 from};
    }
    CUgraphExecUpdateResultInfo found = {0};
    for (size_t i = 0; i < new->body_count && !found.result; i++)
        found = compare_graphs(old->bodies[i], new->bodies[i]);
    return found;
}

/* Nodes are paired in the order in which they were added. */
static CUgraphExecUpdateResultInfo compare_graphs(CUgraph old, CUgraph new)
{
    CUgraphExecUpdateResultInfo found = {0};
    if (old->nodes.count != new->nodes.count)
        found.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < new->nodes.count && !found.result; i++)
        found = compare_nodes(old->nodes.items[i], new->nodes.items[i]);
    return found;
}

static void take_contents(CUgraph old, CUgraph new)
{
    for (size_t i = 0; i < new->nodes.count; i++) {
        CUgraphNode node = old->nodes.items[i], source = new->nodes.items[i];
        node->content = source->content;
        graph_announce(RESOURCE_NODE_UPDATED,
                       (CUpti_GraphData){.node = node,
                                         .originalNode = source,
                                         .graphExec = (CUgraphExec)old->executable});
        for (size_t j = 0; j < node->body_count; j++)
            take_contents(node->bodies[j], source->bodies[j]);
    }
}

/* NOLINTEND(misc-no-recursion) */

static CUresult update(CUgraph old, CUgraph new, CUgraphExecUpdateResultInfo *outcome)
{
    if (!old || !new || !outcome)
        return CUDA_ERROR_INVALID_VALUE;
    *outcome = compare_graphs(old, new);
    if (outcome->result)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    take_contents(old, new);
    return CUDA_SUCCESS;
}

static CUresult find_node(CUgraphNode *node, CUgraphExec executable, CUgraphNode original)
{
    *node = executable && original ? graph_find_copy((CUgraph)executable, original) : NULL;
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult executable_set(CUgraphExec executable, CUgraphNode original,
                        const struct node_content *content)
{
    CUgraphNode node;
    TRY(find_node(&node, executable, original));
    if (content->type != CU_GRAPH_NODE_TYPE_GRAPH)
        TRY(node_set(node, content));
    else if (node->content.type != content->type ||
             update(node->bodies[0], content->child, &(CUgraphExecUpdateResultInfo){0}))
        return CUDA_ERROR_INVALID_VALUE;
    graph_announce(
        RESOURCE_NODE_SET_PARAMS,
        (CUpti_GraphData){.node = node, .originalNode = original, .graphExec = executable});
    return CUDA_SUCCESS;
}

/* Only kernels, copies and memsets can be disabled. */
static CUresult find_switch(bool **disabled, CUgraphExec executable, CUgraphNode original)
{
    CUgraphNode node;
    TRY(find_node(&node, executable, original));
    *disabled = &node->disabled;
    return node->content.type <= CU_GRAPH_NODE_TYPE_MEMSET ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_VALUE;
}

static CUresult set_enabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    bool *disabled;
    TRY(find_switch(&disabled, executable, node));
    *disabled = !enabled;
    return CUDA_SUCCESS;
}

static CUresult give_enabled(CUgraphExec executable, CUgraphNode node, unsigned *enabled)
{
    bool *disabled;
    TRY(find_switch(&disabled, executable, node));
    return GIVE(enabled, !*disabled);
}

#define SET(description) WITH_CONTENT(description, executable_set(executable, node, &content))

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return TRACED(cuGraphExecKernelNodeSetParams_v2, SET(content_of_kernel(&content, kernel)),
                  executable, node, kernel);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D *shape, CUcontext context)
{
    return TRACED(cuGraphExecMemcpyNodeSetParams, SET(content_of_copy(&content, shape)), executable,
                  node, shape, context);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *shape, CUcontext context)
{
    return TRACED(cuGraphExecMemsetNodeSetParams, SET(content_of_memset(&content, shape)),
                  executable, node, shape, context);
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                      const CUDA_HOST_NODE_PARAMS *host)
{
    return TRACED(cuGraphExecHostNodeSetParams, SET(content_of_host(&content, host)), executable,
                  node, host);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    return TRACED(cuGraphExecChildGraphNodeSetParams, SET(content_of_child(&content, child)),
                  executable, node, child);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome)
{
    return TRACED(cuGraphExecUpdate_v2, update((CUgraph)executable, graph, outcome), executable,
                  graph, outcome);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    return TRACED(cuGraphNodeSetEnabled, set_enabled(executable, node, enabled), executable, node,
                  enabled);
}

CUresult cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned *enabled)
{
    return TRACED(cuGraphNodeGetEnabled, give_enabled(executable, node, enabled), executable, node,
                  enabled);
}
