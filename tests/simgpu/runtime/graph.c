/* The runtime's graphs: what PyTorch needs to replay one, and cuDNN's front end to fill one. */
#include "tests/simgpu/runtime/runtime.h"

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    return TRACED(cudaGraphInstantiate, v12000,
                  cuGraphInstantiateWithFlags(executable, graph, flags), executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags)
{
    return TRACED(cudaGraphInstantiateWithFlags, v11040,
                  cuGraphInstantiateWithFlags(executable, graph, flags), executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    return TRACED(cudaGraphLaunch, v10000, cuGraphLaunch(executable, stream), executable, stream);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    return TRACED(cudaGraphGetNodes, v10000, cuGraphGetNodes(graph, nodes, count), graph, nodes,
                  count);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return TRACED(cudaGraphDestroy, v10000, cuGraphDestroy(graph), graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    return TRACED(cudaGraphExecDestroy, v10000, cuGraphExecDestroy(executable), executable);
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    return TRACED(cudaGraphCreate, v10000, cuGraphCreate(graph, flags), graph, flags);
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    return TRACED(cudaGraphGetRootNodes, v10000, cuGraphGetRootNodes(graph, nodes, count), graph,
                  nodes, count);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    return TRACED(cudaGraphNodeGetType, v10000, cuGraphNodeGetType(node, (CUgraphNodeType *)type),
                  node, type);
}

#if CUDART_VERSION < 13000
cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                           size_t *count)
{
    return TRACED(cudaGraphNodeGetDependentNodes, v10000,
                  cuGraphNodeGetDependentNodes(node, nodes, count), node, nodes, count);
}
#else
cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                           cudaGraphEdgeData *edges, size_t *count)
{
    return TRACED(cudaGraphNodeGetDependentNodes, v12030,
                  cuGraphNodeGetDependentNodes(node, nodes, (CUgraphEdgeData *)edges, count), node,
                  nodes, edges, count);
}
#endif

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       cudaGraph_t child)
{
    return TRACED(cudaGraphAddChildGraphNode, v10000,
                  cuGraphAddChildGraphNode(node, graph, after, count, child), node, graph, after,
                  count, child);
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t *child)
{
    return TRACED(cudaGraphChildGraphNodeGetGraph, v10000,
                  cuGraphChildGraphNodeGetGraph(node, child), node, child);
}
