/* The dependencies between a graph's nodes. Every edge is a plain one: its data is all zeros. */
#include "tests/simgpu/driver/graph.h"

#undef cuGraphAddDependencies
#undef cuGraphGetEdges
#undef cuGraphNodeGetDependencies
#undef cuGraphNodeGetDependentNodes
#undef cuGraphRemoveDependencies

/* The index of `from` among the dependencies of `to`, or else their count. */
static size_t find_edge(CUgraphNode from, CUgraphNode to)
{
    size_t index = 0;
    while (index < to->dependencies.count && to->dependencies.items[index] != from)
        index++;
    return index;
}

static bool has_edge(CUgraphNode from, CUgraphNode to)
{
    return find_edge(from, to) < to->dependencies.count;
}

void edge_add(CUgraphNode from, CUgraphNode to)
{
    node_list_add(&to->dependencies, from);
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED,
                   (CUpti_GraphData){.node = to, .dependency = from});
}

static void edge_remove(CUgraphNode from, CUgraphNode to)
{
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING,
                   (CUpti_GraphData){.node = to, .dependency = from});
    struct node_list *list = &to->dependencies;
    for (size_t i = find_edge(from, to); i + 1 < list->count; i++)
        list->items[i] = list->items[i + 1];
    list->count--;
}

void edges_remove_all(CUgraphNode node)
{
    while (node->dependencies.count)
        edge_remove(node->dependencies.items[0], node);
    const struct node_list *nodes = &node->graph->nodes;
    for (size_t i = 0; i < nodes->count; i++)
        if (has_edge(node, nodes->items[i]))
            edge_remove(node, nodes->items[i]);
}

static bool is_ready(CUgraphNode node, const bool *placed)
{
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!placed[node->dependencies.items[i]->position])
            return false;
    return true;
}

/* One pass is enough unless an edge leads back to an older node. */
bool graph_sort(CUgraph graph, struct node_list *order)
{
    bool *placed = checked(calloc(graph->nodes.count + 1, sizeof(bool)));
    for (size_t before = SIZE_MAX; order->count != before;) {
        before = order->count;
        for (size_t i = 0; i < graph->nodes.count; i++) {
            if (!placed[i] && is_ready(graph->nodes.items[i], placed)) {
                placed[i] = true;
                node_list_add(order, graph->nodes.items[i]);
            }
        }
    }
    free(placed);
    return order->count == graph->nodes.count;
}

CUresult node_list_give(const struct node_list *list, CUgraphNode *nodes, size_t *count)
{
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < list->count ? list->items[i] : NULL;
    *count = nodes ? MIN(*count, list->count) : list->count;
    return CUDA_SUCCESS;
}

static CUresult give_and_free(struct node_list *list, CUgraphNode *nodes, size_t *count)
{
    CUresult result = node_list_give(list, nodes, count);
    free(list->items);
    return result;
}

/* The nodes that depend on `node`, or, if that is NULL, on nothing. */
static CUresult give_followers(CUgraph graph, CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    struct node_list found = {0};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode other = graph->nodes.items[i];
        if (node ? has_edge(node, other) : !other->dependencies.count)
            node_list_add(&found, other);
    }
    return give_and_free(&found, nodes, count);
}

static CUresult give_dependents(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return give_followers(node ? node->graph : NULL, node, nodes, count);
}

static CUresult give_dependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return node ? node_list_give(&node->dependencies, nodes, count) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult give_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    if (!graph || !count || !from != !to)
        return CUDA_ERROR_INVALID_VALUE;
    struct node_list sources = {0}, targets = {0};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.items[i];
        for (size_t j = 0; j < node->dependencies.count; j++) {
            node_list_add(&sources, node->dependencies.items[j]);
            node_list_add(&targets, node);
        }
    }
    give_and_free(&sources, from, &(size_t){*count});
    return give_and_free(&targets, to, count);
}

static CUresult change_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count, bool adds)
{
    TRY(graph_check_nodes(graph, from, count));
    TRY(graph_check_nodes(graph, to, count));
    for (size_t i = 0; i < count; i++) {
        if (from[i] == to[i] || has_edge(from[i], to[i]) == adds)
            return CUDA_ERROR_INVALID_VALUE;
        (adds ? edge_add : edge_remove)(from[i], to[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return TRACED(cuGraphGetRootNodes, give_followers(graph, NULL, nodes, count), graph, nodes,
                  count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return TRACED(cuGraphNodeGetDependencies, give_dependencies(node, nodes, count), node, nodes,
                  count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return TRACED(cuGraphNodeGetDependentNodes, give_dependents(node, nodes, count), node, nodes,
                  count);
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return TRACED(cuGraphGetEdges, give_edges(graph, from, to, count), graph, from, to, count);
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    return TRACED(cuGraphAddDependencies, change_edges(graph, from, to, count, true), graph, from,
                  to, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count)
{
    return TRACED(cuGraphRemoveDependencies, change_edges(graph, from, to, count, false), graph,
                  from, to, count);
}

#if CUDA_VERSION >= 12030
static CUresult with_plain_edges(CUresult listed, CUgraphEdgeData *edges, const size_t *count)
{
    if (listed == CUDA_SUCCESS && edges)
        memset(edges, 0, *count * sizeof(*edges));
    return listed;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *edges,
                                       size_t *count)
{
    return TRACED(
        cuGraphNodeGetDependencies_v2,
        with_plain_edges(give_dependencies(node, nodes, count), nodes ? edges : NULL, count), node,
        nodes, edges, count);
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode *nodes,
                                         CUgraphEdgeData *edges, size_t *count)
{
    return TRACED(
        cuGraphNodeGetDependentNodes_v2,
        with_plain_edges(give_dependents(node, nodes, count), nodes ? edges : NULL, count), node,
        nodes, edges, count);
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                            CUgraphEdgeData *edges, size_t *count)
{
    return TRACED(cuGraphGetEdges_v2,
                  with_plain_edges(give_edges(graph, from, to, count), from ? edges : NULL, count),
                  graph, from, to, edges, count);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count)
{
    return TRACED(cuGraphAddDependencies_v2, change_edges(graph, from, to, count, true), graph,
                  from, to, edges, count);
}

CUresult cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                      const CUgraphEdgeData *edges, size_t count)
{
    return TRACED(cuGraphRemoveDependencies_v2, change_edges(graph, from, to, count, false), graph,
                  from, to, edges, count);
}
#endif
