#include "tests/hardware/probes/gpu.h"

#include "tests/hardware/probes/timing.h"

#include <dlfcn.h>
#include <pthread.h>

/* The driver compiles PTX for whatever GPU it has, so no nvcc is needed. */
static const char kernel_source[] = ".version 7.0\n"
                                    ".target sm_50\n"
                                    ".address_size 64\n"
                                    ".visible .entry spin_kernel(.param .u64 ns)\n"
                                    "{\n"
                                    "  .reg .b64 %until, %now;\n"
                                    "  .reg .pred %early;\n"
                                    "  ld.param.u64 %until, [ns];\n"
                                    "  mov.u64 %now, %globaltimer;\n"
                                    "  add.u64 %until, %until, %now;\n"
                                    "AGAIN:\n"
                                    "  mov.u64 %now, %globaltimer;\n"
                                    "  setp.lt.u64 %early, %now, %until;\n"
                                    "  @%early bra AGAIN;\n"
                                    "  ret;\n"
                                    "}\n"
                                    ".visible .entry empty_kernel()\n"
                                    "{\n"
                                    "  ret;\n"
                                    "}\n";

static void *driver;
static CUcontext context;
static CUfunction spin_kernel, empty_kernel;
/* Looked up once, since launches are timed. */
static __typeof__(&cuLaunchKernel) launch_kernel;

void gpu_load_driver(void)
{
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        give_up("loading the driver", dlerror());
}

void *gpu_symbol(const char *name)
{
    gpu_load_driver();
    void *symbol = dlsym(driver, name);
    if (!symbol)
        give_up(name, "not in the driver");
    return symbol;
}

void gpu_start(void)
{
    CUdevice device;
    CUmodule module;
    CUDA(cuInit, 0);
    CUDA(cuDeviceGet, &device, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuModuleLoadData, &module, kernel_source);
    CUDA(cuModuleGetFunction, &spin_kernel, module, "spin_kernel");
    CUDA(cuModuleGetFunction, &empty_kernel, module, "empty_kernel");
    launch_kernel = CUDA_FUNCTION(cuLaunchKernel);
    gpu_spin(NULL, 0);
    CUDA(cuStreamSynchronize, NULL);
}

CUstream gpu_new_stream(void)
{
    CUstream stream;
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

CUdeviceptr gpu_allocate(size_t bytes)
{
    CUdeviceptr block;
    CUDA(cuMemAlloc, &block, bytes);
    return block;
}

int64_t gpu_used_bytes(void)
{
    size_t free_bytes, total_bytes;
    CUDA(cuMemGetInfo, &free_bytes, &total_bytes);
    return (int64_t)(total_bytes - free_bytes);
}

void gpu_spin(CUstream stream, uint64_t ns)
{
    require_success(launch_kernel(spin_kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns}, NULL),
                    "cuLaunchKernel");
}

void gpu_launch_empty(CUstream stream)
{
    require_success(launch_kernel(empty_kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL),
                    "cuLaunchKernel");
}

void gpu_poll(CUstream stream)
{
    CUresult result;
    while ((result = CUDA_FUNCTION(cuStreamQuery)(stream)) == CUDA_ERROR_NOT_READY)
        sleep_ms(1);
    require_success(result, "cuStreamQuery");
}

struct task {
    void (*function)(void *argument);
    void *argument;
};

static void *run_task(void *given)
{
    const struct task *task = given;
    CUDA(cuCtxSetCurrent, context);
    task->function(task->argument);
    return NULL;
}

void gpu_run_on_thread(void (*function)(void *argument), void *argument)
{
    pthread_t thread;
    struct task task = {function, argument};
    require_success(pthread_create(&thread, NULL, run_task, &task), "pthread_create");
    pthread_join(thread, NULL);
}
