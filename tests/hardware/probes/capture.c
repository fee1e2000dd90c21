#include "tests/hardware/probes/capture.h"

#include "tests/hardware/probes/calls.h"

enum {
    BLOCK_BYTES = 4096
};

static void note_node(struct graph *graph, CUpti_ActivityKind kind)
{
    graph->nodes[graph->node_count].kind = kind;
    graph->nodes[graph->node_count++].correlation = calls_take_correlation();
}

void capture(struct graph *graph, int kernels, int pairs)
{
    CUdeviceptr from = gpu_allocate(BLOCK_BYTES), to = gpu_allocate(BLOCK_BYTES);
    *graph = (struct graph){.stream = gpu_new_stream()};
    CUDA(cuStreamBeginCapture, graph->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < kernels; i++) {
        gpu_spin(graph->stream, 0);
        note_node(graph, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    }
    for (int i = 0; i < pairs; i++) {
        CUDA(cuMemcpyDtoDAsync, to, from, BLOCK_BYTES, graph->stream);
        note_node(graph, CUPTI_ACTIVITY_KIND_MEMCPY);
        CUDA(cuMemsetD8Async, from, 1, BLOCK_BYTES, graph->stream);
        note_node(graph, CUPTI_ACTIVITY_KIND_MEMSET);
    }
    graph->executable = capture_end(graph->stream);
}

CUgraphExec capture_end(CUstream stream)
{
    CUgraph captured;
    CUgraphExec executable;
    CUDA(cuStreamEndCapture, stream, &captured);
    CUDA(cuGraphInstantiateWithFlags, &executable, captured, 0);
    CUDA(cuGraphDestroy, captured);
    return executable;
}

const struct record *capture_find_replayed(int64_t first, uint32_t launch, uint32_t captured_call)
{
    const struct record *record = NULL;
    for (int64_t i = first; launch && captured_call && (record = records_at(i)); i++) {
        if (record->correlation == launch && calls_captured_by(record->graph_node) == captured_call)
            break;
    }
    return record;
}
