/* Making, copying and destroying graphs and their nodes, and what CUPTI announces of it. */
#include "tests/simgpu/driver/graph.h"
#include "tests/simgpu/cupti/callbacks.h"

void graph_announce(CUpti_CallbackIdResource what, CUpti_GraphData data)
{
    if (data.node) {
        data.graph = data.node->graph;
        data.nodeType = data.node->content.type;
    }
    if (data.originalNode)
        data.originalGraph = data.originalNode->graph;
    announce_resource(what, data.graph->context, NULL, &data);
}

CUgraph graph_new(CUcontext context)
{
    static _Atomic uint32_t last_id;
    CUgraph graph = NEW(struct CUgraph_st);
    graph->id = ++last_id;
    graph->context = context;
    graph_announce(CUPTI_CBID_RESOURCE_GRAPH_CREATED, (CUpti_GraphData){.graph = graph});
    return graph;
}

static CUgraphNode node_new(CUgraph graph, const struct node_content *content)
{
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATE_STARTING,
                   (CUpti_GraphData){.graph = graph});
    CUgraphNode node = NEW(struct CUgraphNode_st);
    node->graph = graph;
    node->content = *content;
    {
        HOLD(&model_lock);
        CUgraph numbering = graph->executable ? graph->executable : graph;
        node->id = (uint64_t)graph->id << 32 | numbering->ids_used++;
        node->position = graph->nodes.count;
        node_list_add(&graph->nodes, node);
    }
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, (CUpti_GraphData){.node = node});
    return node;
}

static void add_body(CUgraphNode node, CUgraph body)
{
    body->is_body = true;
    GROW(node->bodies, node->body_count);
    node->bodies[node->body_count++] = body;
}

/* NOLINTBEGIN(misc-no-recursion): graphs nest. */

static void copy_nodes(CUgraph copy, CUgraph original);

/* In an executable graph a body is no graph of its own, so only its nodes are announced. */
static CUgraph copy_body(CUgraph parent, CUgraph original)
{
    if (!parent->executable)
        return graph_copy(original, false);
    CUgraph body = NEW(struct CUgraph_st);
    *body = (struct CUgraph_st){
        .id = parent->id, .context = parent->context, .executable = parent->executable};
    copy_nodes(body, original);
    return body;
}

static void copy_nodes(CUgraph copy, CUgraph original)
{
    for (size_t i = 0; i < original->nodes.count; i++) {
        CUgraphNode source = original->nodes.items[i], node = node_new(copy, &source->content);
        node->original_id = source->id;
        graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                       (CUpti_GraphData){.node = node, .originalNode = source});
    }
    for (size_t i = 0; i < original->nodes.count; i++) {
        CUgraphNode source = original->nodes.items[i], node = copy->nodes.items[i];
        for (size_t j = 0; j < source->dependencies.count; j++)
            edge_add(copy->nodes.items[source->dependencies.items[j]->position], node);
        for (size_t j = 0; j < source->body_count; j++)
            add_body(node, copy_body(copy, source->bodies[j]));
    }
}

CUgraph graph_copy(CUgraph original, bool is_executable)
{
    CUgraph copy = graph_new(original->context);
    copy->executable = is_executable ? copy : NULL;
    copy_nodes(copy, original);
    graph_announce(CUPTI_CBID_RESOURCE_GRAPH_CLONED,
                   (CUpti_GraphData){.graph = copy, .originalGraph = original});
    return copy;
}

static void node_free(CUgraphNode node)
{
    graph_announce(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, (CUpti_GraphData){.node = node});
    for (size_t i = 0; i < node->body_count; i++)
        graph_destroy(node->bodies[i]);
    free(node->bodies);
    free(node->dependencies.items);
    free(node);
}

void graph_destroy(CUgraph graph)
{
    if (!graph->is_body || !graph->executable)
        graph_announce(CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING,
                       (CUpti_GraphData){.graph = graph});
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_free(graph->nodes.items[i]);
    free(graph->nodes.items);
    free(graph->order.items);
    free(graph);
}

CUgraphNode graph_find_copy(CUgraph graph, CUgraphNode original)
{
    /* A copy has its original's position, unless nodes have been destroyed since. */
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.items[(original->position + i) % graph->nodes.count];
        if (node->original_id == original->id)
            return node;
        for (size_t j = 0; j < node->body_count; j++) {
            CUgraphNode inner = graph_find_copy(node->bodies[j], original);
            if (inner)
                return inner;
        }
    }
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    if (!graph || (count && !nodes))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        if (!nodes[i] || nodes[i]->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult graph_add_node(CUgraphNode *result, CUgraph graph, const CUgraphNode *after, size_t count,
                        const struct node_content *content)
{
    TRY(graph_check_nodes(graph, after, count));
    bool is_child = content->type == CU_GRAPH_NODE_TYPE_GRAPH;
    if (!result || (is_child &&
                    (content->child == graph || (content->moves_child && content->child->is_body))))
        return CUDA_ERROR_INVALID_VALUE;
    CUgraph child = is_child ? content->child : NULL;
    if (child && !content->moves_child)
        child = graph_copy(child, false);
    CUgraphNode node = node_new(graph, content);
    if (child)
        add_body(node, child);
    while (content->type == NODE_TYPE_CONDITIONAL &&
           node->body_count < content->condition.body_count)
        add_body(node, graph_new(graph->context));
    for (size_t i = 0; i < count; i++)
        edge_add(after[i], node);
    *result = node;
    return CUDA_SUCCESS;
}

static CUresult create(CUgraph *graph, unsigned flags)
{
    if (!graph || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *graph = graph_new(context_current());
    return CUDA_SUCCESS;
}

static CUresult destroy(CUgraph graph)
{
    if (!graph || graph->is_body)
        return CUDA_ERROR_INVALID_VALUE;
    if (graph->capture.stream_count)
        return CUDA_ERROR_ILLEGAL_STATE;
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

static CUresult destroy_node(CUgraphNode node)
{
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    edges_remove_all(node);
    struct node_list *nodes = &node->graph->nodes;
    nodes->count--;
    for (size_t i = node->position; i < nodes->count; i++) {
        nodes->items[i] = nodes->items[i + 1];
        nodes->items[i]->position = i;
    }
    node_free(node);
    return CUDA_SUCCESS;
}

static CUresult find_in_clone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    CUgraphNode found = original && clone ? graph_find_copy(clone, original) : NULL;
    return found ? GIVE(node, found) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    return TRACED(cuGraphCreate, create(graph, flags), graph, flags);
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original)
{
    return TRACED(cuGraphClone,
                  original ? GIVE(clone, graph_copy(original, false)) : CUDA_ERROR_INVALID_VALUE,
                  clone, original);
}

CUresult cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    return TRACED(cuGraphNodeFindInClone, find_in_clone(node, original, clone), node, original,
                  clone);
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return TRACED(cuGraphDestroy, destroy(graph), graph);
}

CUresult cuGraphDestroyNode(CUgraphNode node)
{
    return TRACED(cuGraphDestroyNode, destroy_node(node), node);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return TRACED(cuGraphGetNodes,
                  graph ? node_list_give(&graph->nodes, nodes, count) : CUDA_ERROR_INVALID_VALUE,
                  graph, nodes, count);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    return TRACED(cuGraphNodeGetType,
                  node ? GIVE(type, node->content.type) : CUDA_ERROR_INVALID_VALUE, node, type);
}
