/*
 * simgpu-workload SCENARIO [COUNT]: small CUDA programs to trace. Their steps and ops are NVTX
 * ranges. The kernels are registered as nvcc's start-up code would, but have no device code.
 */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/catalog.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MEBIBYTE = 1 << 20,
    LAUNCHES_PER_STEP = 10,
    THREADS = 4
};

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int result_ = (int)(call);                                                                 \
        if (result_) {                                                                             \
            fprintf(stderr, "simgpu-workload: %s gave %d\n", #call, result_);                      \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define IN_RANGE(name, statement)                                                                  \
    do {                                                                                           \
        nvtxRangePushA(name);                                                                      \
        statement;                                                                                 \
        nvtxRangePop();                                                                            \
    } while (0)

void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFunction(void **handle, const char *stub, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block_index,
                            dim3 *block, dim3 *grid, int *warp_size);

/* Each name's address is its kernel's stub. */
static const char scale[] = "_Z5scalePfi", shift[] = "_Z5shiftPfi", spin[] = "_Z11spin_kernell";

static void launch(const char *kernel, cudaStream_t stream)
{
    CHECK(cudaLaunchKernel(kernel, (dim3){64, 1, 1}, (dim3){128, 1, 1}, NULL, 0, stream));
}

static void launch_spin(int64_t duration_ns, cudaStream_t stream)
{
    CHECK(cudaLaunchKernel(spin, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&duration_ns}, 0,
                           stream));
}

static void *allocate(size_t bytes)
{
    void *memory;
    CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

static cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void begin_step(long number)
{
    char name[48];
    snprintf(name, sizeof(name), "ProfilerStep#%ld", number);
    nvtxRangePushA(name);
}

static void end_step(void)
{
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
}

static void run_idle(long count)
{
    CHECK(cudaFree(NULL));
    sleep_ns(count * NS_PER_MS);
}

static void run_launches(long count)
{
    CUmodule module;
    CUfunction update;
    CHECK(cudaFree(NULL));
    CHECK(cuModuleLoadData(&module, ".version 7.0\n.visible .entry update() { ret; }\n"));
    CHECK(cuModuleGetFunction(&update, module, "update"));
    for (long i = 0; i < count; i++) {
        if (i % LAUNCHES_PER_STEP == 0)
            begin_step(i / LAUNCHES_PER_STEP);
        if (i % 2 == 0)
            IN_RANGE("forward", launch(scale, NULL));
        else
            IN_RANGE("update",
                     CHECK(cuLaunchKernel(update, 8, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL)));
        if ((i + 1) % LAUNCHES_PER_STEP == 0 || i + 1 == count)
            end_step();
    }
}

static void run_copies(long count)
{
    static char pageable[4096];
    void *first = allocate(MEBIBYTE), *second = allocate(2 * MEBIBYTE), *pinned;
    CHECK(cudaMallocHost(&pinned, MEBIBYTE));
    for (long i = 0; i < count; i++) {
        begin_step(i);
        IN_RANGE("clear", CHECK(cudaMemsetAsync(first, (int)i, MEBIBYTE, NULL)));
        IN_RANGE("load",
                 CHECK(cudaMemcpyAsync(second, pinned, MEBIBYTE, cudaMemcpyHostToDevice, NULL)));
        IN_RANGE("move", CHECK(cuMemcpyDtoD((uintptr_t)second, (uintptr_t)first, MEBIBYTE)));
        IN_RANGE("fetch",
                 CHECK(cudaMemcpy(pageable, second, sizeof(pageable), cudaMemcpyDeviceToHost)));
        CHECK(pageable[0] != (char)i);
        end_step();
    }
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(first));
    CHECK(cudaFree(second));
}

static void *launch_from_thread(void *count)
{
    cudaStream_t stream = new_stream();
    for (long i = 0; i < *(long *)count; i++)
        IN_RANGE("worker", launch(i % 2 ? shift : scale, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaStreamDestroy(stream));
    return NULL;
}

static void run_threads(long count)
{
    pthread_t threads[THREADS];
    begin_step(0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, launch_from_thread, &count));
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL));
    end_step();
}

static void run_crowd(long count)
{
    long kernels = 1;
    begin_step(0);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, launch_from_thread, &kernels));
        CHECK(pthread_join(thread, NULL));
    }
    end_step();
}

static void *wait_for_stream(void *stream)
{
    CHECK(cudaStreamSynchronize(stream));
    return NULL;
}

static void run_waiter(long count)
{
    pthread_t waiter;
    cudaStream_t slow = new_stream();
    launch_spin(400 * NS_PER_MS, slow);
    CHECK(pthread_create(&waiter, NULL, wait_for_stream, slow));
    sleep_ns(100 * NS_PER_MS);
    run_launches(count);
    CHECK(pthread_join(waiter, NULL));
    exit(3);
}

static void run_streams(long count)
{
    cudaStream_t producer = new_stream(), consumer = new_stream();
    for (long i = 0; i < count; i++) {
        cudaEvent_t produced;
        begin_step(i);
        CHECK(cudaEventCreateWithFlags(&produced, cudaEventDisableTiming));
        IN_RANGE("produce", launch_spin(2 * NS_PER_MS, producer));
        CHECK(cudaEventRecord(produced, producer));
        IN_RANGE("overlap", launch(scale, consumer));
        CHECK(cudaStreamWaitEvent(consumer, produced, 0));
        IN_RANGE("consume", launch(shift, consumer));
        CHECK(cudaEventDestroy(produced));
        CHECK(cudaStreamSynchronize(consumer));
        end_step();
    }
}

static void run_peer(long count)
{
    CHECK(cudaSetDevice(1));
    void *remote = allocate(MEBIBYTE);
    CHECK(cudaSetDevice(0));
    void *local = allocate(MEBIBYTE);
    CHECK(cudaDeviceEnablePeerAccess(1, 0));
    for (long i = 0; i < count; i++) {
        begin_step(i);
        CHECK(cudaSetDevice(0));
        IN_RANGE("first", launch(scale, NULL));
        IN_RANGE("send", CHECK(cudaMemcpyPeerAsync(remote, 1, local, 0, MEBIBYTE, NULL)));
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaSetDevice(1));
        IN_RANGE("second", launch(shift, NULL));
        end_step();
    }
}

static void run_graph(long count)
{
    char *memory = allocate(2 * MEBIBYTE);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    IN_RANGE("clear", CHECK(cudaMemsetAsync(memory, 0, MEBIBYTE, stream)));
    IN_RANGE("forward", launch(scale, stream));
    IN_RANGE("backward", launch(shift, stream));
    IN_RANGE("move", CHECK(cudaMemcpyAsync(memory + MEBIBYTE, memory, MEBIBYTE,
                                           cudaMemcpyDeviceToDevice, stream)));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    for (long i = 0; i < count; i++) {
        begin_step(i);
        IN_RANGE("replay", CHECK(cudaGraphLaunch(executable, stream)));
        end_step();
    }
    CHECK(cudaGraphExecDestroy(executable));
}

static void run_allocations(long count)
{
    for (long i = 0; i < count; i++) {
        void *memory;
        begin_step(i);
        IN_RANGE("scratch", memory = allocate(4 * MEBIBYTE));
        CHECK(cudaFree(memory));
        end_step();
    }
}

static void run_pool(long count)
{
    cudaStream_t stream = new_stream();
    for (long i = 0; i < count; i++) {
        void *small, *large;
        begin_step(i);
        IN_RANGE("small", CHECK(cudaMallocAsync(&small, 1000, stream)));
        IN_RANGE("large", CHECK(cudaMallocAsync(&large, 40 * MEBIBYTE, stream)));
        IN_RANGE("forward", launch(scale, stream));
        CHECK(cudaFreeAsync(large, stream));
        CHECK(cudaFreeAsync(small, stream));
        end_step();
    }
}

/* Each handle is released while it is mapped, so its memory lasts until the unmapping. */
static void run_virtual(long count)
{
    const size_t piece = 2 * MEBIBYTE, bytes = (size_t)count * piece;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base;
    CHECK(cudaFree(NULL));
    CHECK(cuMemAddressReserve(&base, bytes, 0, 0, 0));
    for (long i = 0; i < count; i++) {
        CUmemGenericAllocationHandle handle;
        begin_step(i);
        IN_RANGE("grow", CHECK(cuMemCreate(&handle, piece, &properties, 0)));
        CHECK(cuMemMap(base + i * piece, piece, 0, handle, 0));
        CHECK(cuMemSetAccess(base + i * piece, piece, &access, 1));
        CHECK(cuMemRelease(handle));
        IN_RANGE("clear", CHECK(cuMemsetD8(base + i * piece, 1, piece)));
        end_step();
    }
    CHECK(cuMemUnmap(base, bytes));
    CHECK(cuMemAddressFree(base, bytes));
}

/* The child leaves through exit(), and so runs the exit handlers that it inherited. */
static void run_fork(long count)
{
    run_launches(count);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        exit(cudaFree(NULL) != cudaErrorInitializationError);
    int status = 0;
    CHECK(child < 0 || waitpid(child, &status, 0) != child);
    CHECK(WIFSIGNALED(status) || WEXITSTATUS(status) == 1);
    IN_RANGE("after", launch(shift, NULL));
    CHECK(cudaDeviceSynchronize());
}

static void run_reset(long count)
{
    for (int life = 0; life < 2; life++) {
        allocate(MEBIBYTE);
        begin_step(life);
        for (long i = 0; i < count; i++)
            IN_RANGE("forward", launch(scale, NULL));
        end_step();
        CHECK(cudaDeviceReset());
    }
}

static void run_linger(long count)
{
    run_launches(LAUNCHES_PER_STEP);
    IN_RANGE("linger", launch_spin(count * NS_PER_MS, NULL));
}

/* The host stays ahead, so the GPU is never idle. */
static void run_busy(long count)
{
    for (long i = 0; i < count; i++)
        launch(scale, NULL);
    launch_spin(100 * NS_PER_MS, NULL);
    puts("busy");
    fflush(stdout);
    for (long i = 0;; i++) {
        begin_step(i);
        IN_RANGE("forward", launch_spin(20 * NS_PER_MS, NULL));
        nvtxRangePop();
        sleep_ns(15 * NS_PER_MS);
    }
}

static void run_stuck(long count)
{
    cudaStream_t slow = new_stream(), busy = new_stream();
    long steps = count / 5;
    for (long i = 0; i < steps; i++) {
        begin_step(i);
        if (i == 1)
            IN_RANGE("stuck", launch_spin(count * NS_PER_MS, slow));
        for (long j = 0; j < 100; j++)
            IN_RANGE("forward", launch(scale, busy));
        sleep_ns(5 * NS_PER_MS);
        nvtxRangePop();
    }
    CHECK(cudaDeviceSynchronize());
}

/* The newest buffer always has an unfinished kernel, and takes seconds to fill. */
static void run_slow(long count)
{
    for (long i = 0; i < count; i++) {
        begin_step(i);
        IN_RANGE("forward", launch_spin(1000 * NS_PER_MS, NULL));
        nvtxRangePop();
        sleep_ns((i ? 1000 : 500) * NS_PER_MS);
    }
    CHECK(cudaDeviceSynchronize());
}

static void run_lagging(long count)
{
    cudaEvent_t ends[3];
    for (long i = 0;; i++) {
        begin_step(i);
        IN_RANGE(i == count ? "stuck" : "forward",
                 launch_spin(i == count ? 3600 * (1000 * NS_PER_MS) : NS_PER_MS, NULL));
        CHECK(cudaEventCreateWithFlags(&ends[i % 3], cudaEventDisableTiming));
        CHECK(cudaEventRecord(ends[i % 3], NULL));
        nvtxRangePop();
        if (i >= 2)
            CHECK(cudaEventSynchronize(ends[(i - 2) % 3]));
    }
}

static void run_replays(long count)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (long i = 0; i < count; i++)
        launch_spin(NS_PER_MS, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (long i = 0;; i++) {
        begin_step(i);
        IN_RANGE("replay", CHECK(cudaGraphLaunch(executable, stream)));
        nvtxRangePop();
        sleep_ns(count * NS_PER_MS / 2);
    }
}

static void run_hung(long count)
{
    cudaStream_t slow = new_stream(), busy = new_stream();
    sleep_ns(60 * NS_PER_MS);
    for (long i = 0;; i++) {
        begin_step(i);
        if (i == 1)
            IN_RANGE("stuck", launch_spin(3600 * (1000 * NS_PER_MS), slow));
        for (long j = 0; j < count; j++)
            IN_RANGE("forward", launch(scale, busy));
        CHECK(cudaStreamSynchronize(busy));
        nvtxRangePop();
        sleep_ns(NS_PER_MS);
    }
}

/* The nodes of a graph that is built by hand, as XLA builds its command buffers. */
struct built_graph {
    CUgraph graph;
    CUgraphNode clear, forward, library, store;
};

static CUDA_KERNEL_NODE_PARAMS kernel_node(const char *stub, void **arguments)
{
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, stub));
    return (CUDA_KERNEL_NODE_PARAMS){function, 64, 1, 1, 128, 1, 1, .kernelParams = arguments};
}

static CUgraph build_child(int64_t spin_ns)
{
    CUgraph child;
    CUgraphNode first, second;
    CUDA_KERNEL_NODE_PARAMS shifting = kernel_node(shift, NULL);
    CUDA_KERNEL_NODE_PARAMS spinning = kernel_node(spin, (void *[]){&spin_ns});
    CHECK(cuGraphCreate(&child, 0));
    IN_RANGE("shift", CHECK(cuGraphAddKernelNode(&first, child, NULL, 0, &shifting)));
    IN_RANGE("spin", CHECK(cuGraphAddKernelNode(&second, child, &first, 1, &spinning)));
    return child;
}

static CUDA_MEMCPY3D copy_node(CUdeviceptr memory, size_t bytes)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = memory,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = memory + bytes,
                           .WidthInBytes = bytes,
                           .Height = 1,
                           .Depth = 1};
}

static CUDA_MEMSET_NODE_PARAMS memset_node(CUdeviceptr memory, size_t bytes)
{
    return (CUDA_MEMSET_NODE_PARAMS){.dst = memory, .elementSize = 1, .width = bytes, .height = 1};
}

static struct built_graph build_graph(CUdeviceptr memory, size_t bytes, int64_t spin_ns)
{
    struct built_graph built;
    CUcontext context;
    CUDA_MEMSET_NODE_PARAMS clearing = memset_node(memory, bytes);
    CUDA_KERNEL_NODE_PARAMS scaling = kernel_node(scale, NULL);
    CUDA_MEMCPY3D storing = copy_node(memory, bytes);
    CHECK(cuCtxGetCurrent(&context));
    CHECK(cuGraphCreate(&built.graph, 0));
    IN_RANGE("clear",
             CHECK(cuGraphAddMemsetNode(&built.clear, built.graph, NULL, 0, &clearing, context)));
    IN_RANGE("forward",
             CHECK(cuGraphAddKernelNode(&built.forward, built.graph, &built.clear, 1, &scaling)));
    CUgraph child = build_child(spin_ns);
    IN_RANGE("library", CHECK(cuGraphAddChildGraphNode(&built.library, built.graph, &built.forward,
                                                       1, child)));
    CHECK(cuGraphDestroy(child));
    IN_RANGE("store", CHECK(cuGraphAddMemcpyNode(&built.store, built.graph, &built.library, 1,
                                                 &storing, context)));
    return built;
}

static void set_each_node(CUgraphExec executable, const struct built_graph *built,
                          CUdeviceptr memory, size_t bytes, int64_t spin_ns)
{
    CUcontext context;
    CUDA_MEMSET_NODE_PARAMS clearing = memset_node(memory, bytes);
    CUDA_KERNEL_NODE_PARAMS scaling = kernel_node(scale, NULL);
    CUDA_MEMCPY3D storing = copy_node(memory, bytes);
    scaling.gridDimX *= 2;
    CHECK(cuCtxGetCurrent(&context));
    IN_RANGE("clear",
             CHECK(cuGraphExecMemsetNodeSetParams(executable, built->clear, &clearing, context)));
    IN_RANGE("forward",
             CHECK(cuGraphExecKernelNodeSetParams(executable, built->forward, &scaling)));
    CUgraph child = build_child(spin_ns);
    IN_RANGE("library",
             CHECK(cuGraphExecChildGraphNodeSetParams(executable, built->library, child)));
    CHECK(cuGraphDestroy(child));
    IN_RANGE("store",
             CHECK(cuGraphExecMemcpyNodeSetParams(executable, built->store, &storing, context)));
}

/* In the Nth third of the steps, the graph clears and copies N KiB, and spins for N * 100 us. */
static void run_built_graph(long count)
{
    CUdeviceptr memory = (uintptr_t)allocate(MEBIBYTE);
    cudaStream_t stream = new_stream();
    CUgraphExec executable;
    struct built_graph built = build_graph(memory, 1024, 100000);
    CHECK(cuGraphInstantiate(&executable, built.graph, 0));
    for (long i = 0; i < 3 * count; i++) {
        begin_step(i);
        if (i == count)
            set_each_node(executable, &built, memory, 2048, 200000);
        if (i == 2 * count) {
            CUgraph other = build_graph(memory, 3072, 300000).graph;
            CHECK(cuGraphExecUpdate(executable, other, &(CUgraphExecUpdateResultInfo){0}));
            CHECK(cuGraphDestroy(other));
        }
        IN_RANGE("replay", CHECK(cuGraphLaunch(executable, stream)));
        end_step();
    }
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(built.graph));
}

static const struct {
    const char *name;
    void (*run)(long count);
    long usual_count;
    const char *meaning;
} scenarios[] = {
    {"idle", run_idle, 1, "make a context, then sleep COUNT ms"},
    {"launches", run_launches, 100, "COUNT kernels, through runtime and driver in turn, 10 a step"},
    {"copies", run_copies, 5, "steps of a memset and three copies"},
    {"threads", run_threads, 100, "4 threads, each with a stream and COUNT kernels"},
    {"crowd", run_crowd, 64, "COUNT threads in turn, each with one kernel"},
    {"waiter", run_waiter, 20, "COUNT kernels while a thread waits for one of 400 ms; status 3"},
    {"streams", run_streams, 5, "steps in which one stream waits for another's 2 ms kernel"},
    {"peer", run_peer, 5, "steps of a kernel on each of two devices, and a copy between them"},
    {"graph", run_graph, 5, "steps that launch a captured graph of four nodes"},
    {"built-graph", run_built_graph, 2,
     "COUNT steps each of a nested graph as built, set and updated"},
    {"allocations", run_allocations, 10, "steps that allocate and free 4 MiB"},
    {"pool", run_pool, 5, "steps that take 40 MiB and 1000 bytes from the default pool"},
    {"virtual", run_virtual, 5, "steps that each map 2 MiB more"},
    {"fork", run_fork, 20, "COUNT kernels, a child that exits, then one more kernel"},
    {"reset", run_reset, 10, "twice: 1 MiB, COUNT kernels and a device reset"},
    {"linger", run_linger, 5000, "10 kernels, then exit during one of COUNT ms"},
    {"busy", run_busy, 1, "COUNT short kernels, then for ever a queue of 20 ms ones"},
    {"stuck", run_stuck, 1000, "a kernel of COUNT ms, beside steps of 5 ms and 100 kernels"},
    {"slow", run_slow, 8, "steps of one kernel of 1 s, with no moment between them"},
    {"lagging", run_lagging, 10, "steps that wait for the last but one; step COUNT never ends"},
    {"replays", run_replays, 7, "for ever a queue of graphs, each with COUNT kernels of 1 ms"},
    {"hung", run_hung, 3, "a kernel of an hour, beside steps of COUNT kernels and a wait"},
};

int main(int argc, char **argv)
{
    const char *const kernels[] = {scale, shift, spin};
    void **handle = __cudaRegisterFatBinary(NULL);
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        __cudaRegisterFunction(handle, kernels[i], NULL, kernels[i], -1, NULL, NULL, NULL, NULL,
                               NULL);

    for (size_t i = 0; (argc == 2 || argc == 3) && i < COUNT_OF(scenarios); i++) {
        long count = argc == 3 ? strtol(argv[2], NULL, 10) : scenarios[i].usual_count;
        if (strcmp(argv[1], scenarios[i].name) == 0 && count > 0) {
            scenarios[i].run(count);
            return 0;
        }
    }
    fputs("Usage: simgpu-workload SCENARIO [COUNT]\n", stderr);
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        fprintf(stderr, "  %-12s %s (%ld)\n", scenarios[i].name, scenarios[i].meaning,
                scenarios[i].usual_count);
    return 2;
}
