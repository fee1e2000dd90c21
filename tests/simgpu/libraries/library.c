#include "tests/simgpu/libraries/library.h"

enum {
    SETUP_NS = 4000,
    OPERATIONS_PER_NS = 15000,
    TENSOR_CORE_FACTOR = 12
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

CUresult library_launch(const char *name, double operations, bool on_tensor_cores, CUstream stream)
{
    CUresult result = library_bind();
    if (result != CUDA_SUCCESS)
        return result;
    double busy_ns = operations / OPERATIONS_PER_NS / (on_tensor_cores ? TENSOR_CORE_FACTOR : 1);
    int64_t duration_ns = SETUP_NS + (int64_t)busy_ns;
    unsigned blocks = 1 + (unsigned)MIN(busy_ns / 100, 65535);
    return cuLaunchKernel(simgpu_function(name, TIMED_BY_PARAMETER), blocks, 1, 1, 256, 1, 1, 0,
                          stream, (void *[]){&duration_ns}, NULL);
}
