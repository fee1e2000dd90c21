/* The functions for any type of node, and what only they offer: moved and conditional bodies. */
#include "tests/simgpu/driver/graph.h"

#if CUDA_VERSION >= 12030
#undef cuGraphAddNode

/* The headers have these from CUDA 12.8 and 12.9. */
enum {
    CONDITION_SWITCH = 2,
    OWNERSHIP_MOVE = 1
};

/* Kernels compute nothing, so a condition keeps its first value, which the handle carries. */
static CUresult create_condition(CUgraphConditionalHandle *handle, CUgraph graph, unsigned value,
                                 unsigned flags)
{
    static _Atomic uint64_t last_id;
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    return GIVE(handle, ++last_id << 32 | (flags & CU_GRAPH_COND_ASSIGN_DEFAULT ? value : 0));
}

/* A loop that is entered would never end, so its body runs once. */
static CUresult content_of_condition(struct node_content *content,
                                     const CUDA_CONDITIONAL_NODE_PARAMS *condition)
{
    uint32_t value = (uint32_t)condition->handle;
    content->condition.body_count = condition->size;
    content->condition.taken = (int)condition->type == CONDITION_SWITCH ? value : value == 0;
    return condition->handle && condition->size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The members of the union begin as the older functions' structures do. */
static CUresult content_of_any(struct node_content *content, const CUgraphNodeParams *any)
{
    if (!any)
        return CUDA_ERROR_INVALID_VALUE;
    content->type = any->type;
    switch (any->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return content_of_kernel(content, (const CUDA_KERNEL_NODE_PARAMS *)&any->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return content_of_copy(content, &any->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return content_of_memset(content, (const CUDA_MEMSET_NODE_PARAMS *)&any->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        return content_of_host(content, (const CUDA_HOST_NODE_PARAMS *)&any->host);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return content_of_child(content, any->graph.graph);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return content_of_event(content, any->type, any->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return content_of_event(content, any->type, any->eventWait.event);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return content_of_condition(content, &any->conditional);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    default:
        return (CUresult)simgpu_not_modelled("this type of graph node", CUDA_ERROR_NOT_SUPPORTED);
    }
}

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                    CUgraphNodeParams *any)
{
    struct node_content content = {0};
    TRY(content_of_any(&content, any));
    /* The ownership follows the graph's handle, in a word that older programs leave as 0. */
    content.moves_child =
        any->type == CU_GRAPH_NODE_TYPE_GRAPH && (int)any->reserved1[1] == OWNERSHIP_MOVE;
    TRY(graph_add_node(node, graph, after, count, &content));
    if (any->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        any->conditional.phGraph_out = (*node)->bodies;
    return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                        CUcontext context, unsigned value, unsigned flags)
{
    return TRACED(cuGraphConditionalHandleCreate, create_condition(handle, graph, value, flags),
                  handle, graph, context, value, flags);
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *any)
{
    return TRACED(cuGraphAddNode, add(node, graph, after, count, any), node, graph, after, count,
                  any);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *any)
{
    return TRACED(cuGraphAddNode_v2, add(node, graph, after, count, any), node, graph, after, edges,
                  count, any);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *any)
{
    return TRACED(cuGraphNodeSetParams,
                  WITH_CONTENT(content_of_any(&content, any), node_set(node, &content)), node, any);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *any)
{
    return TRACED(
        cuGraphExecNodeSetParams,
        WITH_CONTENT(content_of_any(&content, any), executable_set(executable, node, &content)),
        executable, node, any);
}
#endif
