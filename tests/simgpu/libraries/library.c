#include "tests/simgpu/libraries/library.h"

enum {
    SETUP_NS = 4000,
    OPERATIONS_PER_NS = 15000,
    TENSOR_CORE_FACTOR = 12,
    THREADS = 256
};

CUresult library_bind(void)
{
    int device;
    CUcontext context;
    CUresult result = simgpu_start();
    if (result == CUDA_SUCCESS && !simgpu_current_context(&device))
        result = simgpu_primary_context(MAX(device, 0), true, &context);
    return result;
}

struct cost {
    int64_t duration_ns;
    unsigned blocks;
};

static struct cost cost_of(double operations, bool on_tensor_cores)
{
    double busy_ns = operations / OPERATIONS_PER_NS / (on_tensor_cores ? TENSOR_CORE_FACTOR : 1);
    return (struct cost){SETUP_NS + (int64_t)busy_ns, 1 + (unsigned)MIN(busy_ns / 100, 65535)};
}

CUresult library_launch(const char *name, double operations, bool on_tensor_cores, CUstream stream)
{
    CUresult result = library_bind();
    if (result != CUDA_SUCCESS)
        return result;
    struct cost cost = cost_of(operations, on_tensor_cores);
    return cuLaunchKernel(simgpu_function(name, TIMED_BY_PARAMETER), cost.blocks, 1, 1, THREADS, 1,
                          1, 0, stream, (void *[]){&cost.duration_ns}, NULL);
}

CUresult library_put_in_graph(const char *name, double operations, bool on_tensor_cores,
                              CUgraph graph)
{
    struct cost cost = cost_of(operations, on_tensor_cores);
    CUDA_KERNEL_NODE_PARAMS kernel = {
        simgpu_function(name, TIMED_BY_PARAMETER),    cost.blocks, 1, 1, THREADS, 1, 1,
        .kernelParams = (void *[]){&cost.duration_ns}};
    CUgraphNode node;
    size_t count = 1;
    CUresult result = cuGraphGetNodes(graph, &node, &count);
    if (result != CUDA_SUCCESS)
        return result;
    return count ? cuGraphKernelNodeSetParams(node, &kernel)
                 : cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel);
}
