/* A CUDA graph that is captured from a stream, and remembers the call of each node. */
#pragma once

#include "tests/hardware/probes/records.h"

enum {
    MOST_CAPTURED_NODES = 512
};

struct graph {
    CUstream stream;
    CUgraphExec executable;
    int node_count;
    struct {
        uint32_t correlation; /* of the captured call */
        CUpti_ActivityKind kind;
    } nodes[MOST_CAPTURED_NODES];
};

/* A chain of kernels, then of pairs of a copy and a memset. Like PyTorch, this keeps only the
 * executable graph. */
void capture(struct graph *graph, int kernels, int pairs);

/* Ends the stream's capture, and instantiates what it has. */
CUgraphExec capture_end(CUstream stream);

/* The record that one launch gave for one captured call, or NULL. It is looked for from the record
 * at index `first` on. */
const struct record *capture_find_replayed(int64_t first, uint32_t launch, uint32_t captured_call);
