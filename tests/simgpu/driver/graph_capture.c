/* Stream capture. Each piece of work depends on the one before it, whichever stream it is on. */
#include "tests/simgpu/driver/graph.h"

static void set_frontier(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    HOLD(&model_lock);
    graph->capture.frontier.count = 0;
    for (size_t i = 0; i < count; i++)
        node_list_add(&graph->capture.frontier, nodes[i]);
}

CUresult graph_capture(CUgraph graph, const struct work *work)
{
    if (graph->capture.invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    CUgraphNode node;
    struct node_content content = content_of_work(work);
    const struct node_list *frontier = &graph->capture.frontier;
    TRY(graph_add_node(&node, graph, frontier->items, frontier->count, &content));
    set_frontier(graph, &node, 1);
    return CUDA_SUCCESS;
}

void graph_join(CUgraph graph, CUstream stream)
{
    if (stream->capture)
        return;
    stream->capture = graph;
    GROW(graph->capture.streams, graph->capture.stream_count);
    graph->capture.streams[graph->capture.stream_count++] = stream;
}

CUresult graph_refuse(CUstream stream)
{
    HOLD(&model_lock);
    if (!stream->capture)
        return CUDA_SUCCESS;
    stream->capture->capture.invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* Without a `graph` of the program's, the capture makes its own. */
static CUresult begin_capture(CUstream stream, CUgraph graph, const CUgraphNode *after,
                              size_t count)
{
    TRY(stream_resolve(&stream));
    if (stream == stream->context->null_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture || (graph && graph->capture.stream_count))
        return CUDA_ERROR_ILLEGAL_STATE;
    if (!graph) {
        graph = graph_new(stream->context);
        graph->capture.owns_graph = true;
    }
    TRY(graph_check_nodes(graph, after, count));
    set_frontier(graph, after, count);
    HOLD(&model_lock);
    graph_join(graph, stream);
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *result)
{
    TRY(stream_resolve(&stream));
    if (result)
        *result = NULL;
    CUgraph graph = stream->capture;
    if (!graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture ended = graph->capture;
    if (ended.streams[0] != stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    if (ended.owns_graph && !result)
        return CUDA_ERROR_INVALID_VALUE;
    {
        HOLD(&model_lock);
        for (size_t i = 0; i < ended.stream_count; i++)
            ended.streams[i]->capture = NULL;
        graph->capture = (struct capture){0};
    }
    free(ended.streams);
    free(ended.frontier.items);
    if (ended.invalidated && ended.owns_graph)
        graph_destroy(graph);
    if (ended.invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (result)
        *result = graph;
    return CUDA_SUCCESS;
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *result, const CUgraphNode **frontier, size_t *count)
{
    TRY(stream_resolve(&stream));
    HOLD(&model_lock);
    CUgraph graph = stream->capture;
    if (!graph)
        return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    if (id)
        *id = graph->id;
    if (result)
        *result = graph;
    if (frontier)
        *frontier = graph->capture.frontier.items;
    if (count)
        *count = graph->capture.frontier.count;
    return GIVE(status, graph->capture.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode current;
    CUstreamCaptureMode old = current;
    current = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    return TRACED(cuStreamBeginCapture_v2, begin_capture(stream, NULL, NULL, 0), stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return TRACED(cuStreamEndCapture, end_capture(stream, graph), stream, graph);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return TRACED(cuStreamIsCapturing, describe_capture(stream, status, NULL, NULL, NULL, NULL),
                  stream, status);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **frontier, size_t *count)
{
    return TRACED(cuStreamGetCaptureInfo_v2,
                  describe_capture(stream, status, id, graph, frontier, count), stream, status, id,
                  graph, frontier, count);
}

#if CUDA_VERSION >= 12030
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **frontier,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    static const CUgraphEdgeData plain_edges[1024];
    if (edges)
        *edges = plain_edges;
    return TRACED(cuStreamGetCaptureInfo_v3,
                  describe_capture(stream, status, id, graph, frontier, count), stream, status, id,
                  graph, frontier, edges, count);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode)
{
    return TRACED(cuStreamBeginCaptureToGraph,
                  graph ? begin_capture(stream, graph, after, count) : CUDA_ERROR_INVALID_VALUE,
                  stream, graph, after, edges, count, mode);
}
#endif

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return TRACED(cuThreadExchangeStreamCaptureMode, exchange_mode(mode), mode);
}
