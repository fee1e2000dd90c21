/*
 * Graphs. A node's id has its graph's id in the upper half, as in CUDA. An executable graph is a
 * copy in which the nodes of every body have the executable's id too, and follow its own nodes.
 * As in CUDA, only one thread at a time may use a graph.
 */
#pragma once

#include "tests/simgpu/driver/model.h"

struct node_list {
    CUgraphNode *items;
    size_t count;
};

/* The headers have this type from CUDA 12.3. */
#define NODE_TYPE_CONDITIONAL ((CUgraphNodeType)13)

/* What a node does. The setters replace it as a whole. */
struct node_content {
    CUgraphNodeType type;
    struct work work; /* For kernels, copies and memsets. */
    bool moves_child; /* The child itself becomes the body, and not a copy of it. */
    union {
        CUDA_HOST_NODE_PARAMS host;
        CUevent event;
        CUgraph child; /* The program's. It is valid only during the call that gives it. */
        struct {
            size_t body_count;
            size_t taken; /* The body that runs. None does if there is no such body. */
        } condition;
    };
};

struct CUgraphNode_st {
    uint64_t id;
    uint64_t original_id; /* Of the node that it is a copy of, or 0. */
    CUgraph graph;
    struct node_content content;
    struct node_list dependencies;
    CUgraph *bodies; /* A child graph, or the branches of a conditional node. */
    size_t body_count;
    bool disabled;
    size_t position;    /* Among its graph's nodes. */
    void *arguments[1]; /* What the getter of a kernel's parameters points to. */
};

struct capture {
    CUstream *streams; /* The origin is first. */
    size_t stream_count;
    struct node_list frontier; /* What the next node will depend on. */
    bool owns_graph, invalidated;
};

struct CUgraph_st {
    uint32_t id;
    uint32_t ids_used;
    CUcontext context;
    struct node_list nodes;
    bool is_body;
    struct capture capture;

    /* The rest is for executable graphs and their bodies. */
    CUgraph executable;
    struct node_list order; /* Each node follows what it depends on. */
};

static inline void node_list_add(struct node_list *list, CUgraphNode node)
{
    GROW(list->items, list->count);
    list->items[list->count++] = node;
}

/* graph.c */
void graph_announce(CUpti_CallbackIdResource what, CUpti_GraphData data);
CUgraph graph_new(CUcontext context);
CUgraph graph_copy(CUgraph original, bool is_executable);
void graph_destroy(CUgraph graph);
CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count);
CUresult graph_add_node(CUgraphNode *result, CUgraph graph, const CUgraphNode *after, size_t count,
                        const struct node_content *content);
CUgraphNode graph_find_copy(CUgraph graph, CUgraphNode original); /* It searches bodies too. */

/* graph_edges.c */
void edge_add(CUgraphNode from, CUgraphNode to);
void edges_remove_all(CUgraphNode node);
CUresult node_list_give(const struct node_list *list, CUgraphNode *nodes, size_t *count);
bool graph_sort(CUgraph graph, struct node_list *order); /* False if the edges form a cycle. */

/* graph_nodes.c */
struct node_content content_of_work(const struct work *work);
CUresult content_of_kernel(struct node_content *content, const CUDA_KERNEL_NODE_PARAMS *kernel);
CUresult content_of_copy(struct node_content *content, const CUDA_MEMCPY3D *shape);
CUresult content_of_memset(struct node_content *content, const CUDA_MEMSET_NODE_PARAMS *shape);
CUresult content_of_host(struct node_content *content, const CUDA_HOST_NODE_PARAMS *host);
CUresult content_of_child(struct node_content *content, CUgraph child);
CUresult content_of_event(struct node_content *content, CUgraphNodeType type, CUevent event);
CUresult node_set(CUgraphNode node, const struct node_content *content);

/* graph_update.c */
CUresult executable_set(CUgraphExec executable, CUgraphNode original,
                        const struct node_content *content);

/* Evaluates `action` if `description` succeeds in filling `content`, which both may name. */
#define WITH_CONTENT(description, action)                                                          \
    ({                                                                                             \
        struct node_content content = {0};                                                         \
        CUresult described_ = (description);                                                       \
        described_ ? described_ : (action);                                                        \
    })
