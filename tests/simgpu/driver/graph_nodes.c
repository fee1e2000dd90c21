/* Each type of node: what its parameters mean, and the functions that add, read and set them. */
#include "tests/simgpu/driver/graph.h"

struct node_content content_of_work(const struct work *work)
{
    static const CUgraphNodeType types[] = {[WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
                                            [WORK_MEMCPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
                                            [WORK_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET};
    struct node_content content = {.type = types[work->kind], .work = *work};
    content.work.meeting = NULL;
    return content;
}

CUresult content_of_kernel(struct node_content *content, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (!kernel)
        return CUDA_ERROR_INVALID_VALUE;
    CUlaunchConfig config = {.gridDimX = kernel->gridDimX,
                             .gridDimY = kernel->gridDimY,
                             .gridDimZ = kernel->gridDimZ,
                             .blockDimX = kernel->blockDimX,
                             .blockDimY = kernel->blockDimY,
                             .blockDimZ = kernel->blockDimZ,
                             .sharedMemBytes = kernel->sharedMemBytes};
    struct work work;
    TRY(kernel_describe(&work, kernel->func ? kernel->func : (CUfunction)kernel->kern, &config,
                        kernel->kernelParams));
    *content = content_of_work(&work);
    return CUDA_SUCCESS;
}

CUresult content_of_copy(struct node_content *content, const CUDA_MEMCPY3D *shape)
{
    content->type = CU_GRAPH_NODE_TYPE_MEMCPY;
    return shape ? copy_describe(&content->work, shape) : CUDA_ERROR_INVALID_VALUE;
}

CUresult content_of_memset(struct node_content *content, const CUDA_MEMSET_NODE_PARAMS *shape)
{
    content->type = CU_GRAPH_NODE_TYPE_MEMSET;
    return shape ? memset_describe(&content->work, shape) : CUDA_ERROR_INVALID_VALUE;
}

CUresult content_of_host(struct node_content *content, const CUDA_HOST_NODE_PARAMS *host)
{
    if (!host || !host->fn)
        return CUDA_ERROR_INVALID_VALUE;
    *content = (struct node_content){.type = CU_GRAPH_NODE_TYPE_HOST, .host = *host};
    return CUDA_SUCCESS;
}

CUresult content_of_child(struct node_content *content, CUgraph child)
{
    *content = (struct node_content){.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = child};
    return child ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult content_of_event(struct node_content *content, CUgraphNodeType type, CUevent event)
{
    *content = (struct node_content){.type = type, .event = event};
    return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult check_type(CUgraphNode node, CUgraphNodeType type)
{
    return node && node->content.type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult node_set(CUgraphNode node, const struct node_content *content)
{
    TRY(check_type(node, content->type));
    if (node->body_count)
        return CUDA_ERROR_NOT_SUPPORTED;
    node->content = *content;
    return CUDA_SUCCESS;
}

/* Of a kernel's arguments only the duration is kept, which some kernels take as their first. */
static CUresult give_kernel(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *kernel)
{
    TRY(check_type(node, CU_GRAPH_NODE_TYPE_KERNEL));
    struct work *work = &node->content.work;
    node->arguments[0] = &work->duration_ns;
    return GIVE(kernel, ((CUDA_KERNEL_NODE_PARAMS){.func = work->function,
                                                   .gridDimX = work->grid[0],
                                                   .gridDimY = work->grid[1],
                                                   .gridDimZ = work->grid[2],
                                                   .blockDimX = work->block[0],
                                                   .blockDimY = work->block[1],
                                                   .blockDimZ = work->block[2],
                                                   .sharedMemBytes = work->shared_bytes,
                                                   .kernelParams = node->arguments}));
}

static CUresult give_copy(CUgraphNode node, CUDA_MEMCPY3D *shape)
{
    TRY(check_type(node, CU_GRAPH_NODE_TYPE_MEMCPY));
    const struct work *work = &node->content.work;
    return GIVE(shape, ((CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                        .srcDevice = (uintptr_t)work->source.address,
                                        .srcPitch = work->source.pitch,
                                        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                        .dstDevice = (uintptr_t)work->target.address,
                                        .dstPitch = work->target.pitch,
                                        .WidthInBytes = work->bytes / work->rows,
                                        .Height = work->rows,
                                        .Depth = 1}));
}

static CUresult give_memset(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *shape)
{
    TRY(check_type(node, CU_GRAPH_NODE_TYPE_MEMSET));
    const struct work *work = &node->content.work;
    return GIVE(shape,
                ((CUDA_MEMSET_NODE_PARAMS){.dst = (uintptr_t)work->target.address,
                                           .pitch = work->target.pitch,
                                           .value = work->value,
                                           .elementSize = work->value_bytes,
                                           .width = work->bytes / work->rows / work->value_bytes,
                                           .height = work->rows}));
}

static CUresult give_host(CUgraphNode node, CUDA_HOST_NODE_PARAMS *host)
{
    TRY(check_type(node, CU_GRAPH_NODE_TYPE_HOST));
    return GIVE(host, node->content.host);
}

static CUresult give_child(CUgraphNode node, CUgraph *child)
{
    TRY(check_type(node, CU_GRAPH_NODE_TYPE_GRAPH));
    return GIVE(child, node->bodies[0]);
}

/* Every function that adds a node begins with these parameters. */
#define PLACE_PARAMETERS CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
#define PLACE node, graph, after, count
#define ADD(description) WITH_CONTENT(description, graph_add_node(PLACE, &content))

CUresult cuGraphAddKernelNode_v2(PLACE_PARAMETERS, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return TRACED(cuGraphAddKernelNode_v2, ADD(content_of_kernel(&content, kernel)), PLACE, kernel);
}

CUresult cuGraphAddMemcpyNode(PLACE_PARAMETERS, const CUDA_MEMCPY3D *shape, CUcontext context)
{
    return TRACED(cuGraphAddMemcpyNode, ADD(content_of_copy(&content, shape)), PLACE, shape,
                  context);
}

CUresult cuGraphAddMemsetNode(PLACE_PARAMETERS, const CUDA_MEMSET_NODE_PARAMS *shape,
                              CUcontext context)
{
    return TRACED(cuGraphAddMemsetNode, ADD(content_of_memset(&content, shape)), PLACE, shape,
                  context);
}

CUresult cuGraphAddHostNode(PLACE_PARAMETERS, const CUDA_HOST_NODE_PARAMS *host)
{
    return TRACED(cuGraphAddHostNode, ADD(content_of_host(&content, host)), PLACE, host);
}

CUresult cuGraphAddChildGraphNode(PLACE_PARAMETERS, CUgraph child)
{
    return TRACED(cuGraphAddChildGraphNode, ADD(content_of_child(&content, child)), PLACE, child);
}

CUresult cuGraphAddEmptyNode(PLACE_PARAMETERS)
{
    static const struct node_content empty = {.type = CU_GRAPH_NODE_TYPE_EMPTY};
    return TRACED(cuGraphAddEmptyNode, graph_add_node(PLACE, &empty), PLACE);
}

CUresult cuGraphAddEventRecordNode(PLACE_PARAMETERS, CUevent event)
{
    return TRACED(cuGraphAddEventRecordNode,
                  ADD(content_of_event(&content, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event)), PLACE,
                  event);
}

CUresult cuGraphAddEventWaitNode(PLACE_PARAMETERS, CUevent event)
{
    return TRACED(cuGraphAddEventWaitNode,
                  ADD(content_of_event(&content, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event)), PLACE,
                  event);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define DEFINE_ACCESSORS(getter, setter, type, give, describe)                                     \
    CUresult getter(CUgraphNode node, type *parameters)                                            \
    {                                                                                              \
        return TRACED(getter, give(node, parameters), node, parameters);                           \
    }                                                                                              \
    CUresult setter(CUgraphNode node, const type *parameters)                                      \
    {                                                                                              \
        return TRACED(setter,                                                                      \
                      WITH_CONTENT(describe(&content, parameters), node_set(node, &content)),      \
                      node, parameters);                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ACCESSORS(cuGraphKernelNodeGetParams_v2, cuGraphKernelNodeSetParams_v2,
                 CUDA_KERNEL_NODE_PARAMS, give_kernel, content_of_kernel)
DEFINE_ACCESSORS(cuGraphMemcpyNodeGetParams, cuGraphMemcpyNodeSetParams, CUDA_MEMCPY3D, give_copy,
                 content_of_copy)
DEFINE_ACCESSORS(cuGraphMemsetNodeGetParams, cuGraphMemsetNodeSetParams, CUDA_MEMSET_NODE_PARAMS,
                 give_memset, content_of_memset)
DEFINE_ACCESSORS(cuGraphHostNodeGetParams, cuGraphHostNodeSetParams, CUDA_HOST_NODE_PARAMS,
                 give_host, content_of_host)

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    return TRACED(cuGraphChildGraphNodeGetGraph, give_child(node, child), node, child);
}

/* Attributes, such as a priority, have no effect on the modelled time. */
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       const CUkernelNodeAttrValue *value)
{
    return TRACED(cuGraphKernelNodeSetAttribute, check_type(node, CU_GRAPH_NODE_TYPE_KERNEL), node,
                  attribute, value);
}
