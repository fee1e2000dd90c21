#include "cli/commands/probe.h"

#include "cli/commands/command.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct probe_options {
    bool self_test;
};

enum {
    THREADS_PER_BLOCK = 256,
    VALUE_COUNT = PROBE_BYTES / sizeof(uint32_t),
    POLL_US = 1000,
    /* As in cuda.h. */
    ERROR_NOT_READY = 600,
    EVENT_WITHOUT_TIMING = 2
};

/* This kernel adds one to each 32-bit value. The driver compiles PTX for whatever GPU it has. */
static const char kernel_source[] = ".version 7.0\n"
                                    ".target sm_50\n"
                                    ".address_size 64\n"
                                    ".visible .entry steptape_self_test(.param .u64 values)\n"
                                    "{\n"
                                    "  .reg .b32 %r<6>;\n"
                                    "  .reg .b64 %rd<4>;\n"
                                    "  ld.param.u64 %rd1, [values];\n"
                                    "  cvta.to.global.u64 %rd1, %rd1;\n"
                                    "  mov.u32 %r1, %ctaid.x;\n"
                                    "  mov.u32 %r2, %ntid.x;\n"
                                    "  mov.u32 %r3, %tid.x;\n"
                                    "  mad.lo.u32 %r4, %r1, %r2, %r3;\n"
                                    "  mad.wide.u32 %rd2, %r4, 4, %rd1;\n"
                                    "  ld.global.u32 %r5, [%rd2];\n"
                                    "  add.u32 %r5, %r5, 1;\n"
                                    "  st.global.u32 [%rd2], %r5;\n"
                                    "  ret;\n"
                                    "}\n";

/* This kernel spins for `ns` nanoseconds. */
static const char spin_source[] = ".version 7.0\n"
                                  ".target sm_50\n"
                                  ".address_size 64\n"
                                  ".visible .entry steptape_spin_kernel(.param .u64 ns)\n"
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
                                  "}\n";

/* These are the driver's functions, with their parameters. Each returns 0 for success. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, unsigned flags)                                                                      \
    X(cuDeviceGet, int *device, int ordinal)                                                       \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                        \
    X(cuCtxSetCurrent, void *context)                                                              \
    X(cuModuleLoadData, void **module, const void *image)                                          \
    X(cuModuleGetFunction, void **function, void *module, const char *name)                        \
    X(cuMemAlloc_v2, uint64_t *address, size_t bytes)                                              \
    X(cuMemFree_v2, uint64_t address)                                                              \
    X(cuMemsetD8_v2, uint64_t address, unsigned char value, size_t bytes)                          \
    X(cuMemcpyHtoD_v2, uint64_t address, const void *source, size_t bytes)                         \
    X(cuMemcpyDtoH_v2, void *target, uint64_t address, size_t bytes)                               \
    X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,           \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,   \
      void **parameters, void **extra)                                                             \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuEventCreate, void **event, unsigned flags)                                                 \
    X(cuEventRecord, void *event, void *stream)                                                    \
    X(cuEventQuery, void *event)

#define DECLARE(name, ...) static int (*(name))(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

static bool load_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#define AND_LOAD(name, ...) &&((name) = dlsym(driver, #name))
    return driver DRIVER_FUNCTIONS(AND_LOAD);
}

static bool load_kernel(int device, const char *source, const char *name, void **kernel)
{
    void *context, *module;
    return !cuDevicePrimaryCtxRetain(&context, device) && !cuCtxSetCurrent(context) &&
           !cuModuleLoadData(&module, source) && !cuModuleGetFunction(kernel, module, name);
}

static bool run_kernels(int device, uint32_t *values)
{
    void *kernel;
    uint64_t address;
    if (!load_kernel(device, kernel_source, "steptape_self_test", &kernel) ||
        cuMemAlloc_v2(&address, PROBE_BYTES) || cuMemsetD8_v2(address, 0, PROBE_BYTES) ||
        cuMemcpyHtoD_v2(address, values, PROBE_BYTES))
        return false;
    for (int i = 0; i < PROBE_KERNELS; i++) {
        if (cuLaunchKernel(kernel, VALUE_COUNT / THREADS_PER_BLOCK, 1, 1, THREADS_PER_BLOCK, 1, 1,
                           0, NULL, (void *[]){&address}, NULL))
            return false;
    }
    return !cuCtxSynchronize() && !cuMemcpyDtoH_v2(values, address, PROBE_BYTES) &&
           !cuMemFree_v2(address);
}

static enum probe_status self_test(int device)
{
    uint32_t *values = must_calloc(VALUE_COUNT, sizeof(*values));
    for (uint32_t i = 0; i < VALUE_COUNT; i++)
        values[i] = i;
    enum probe_status status = run_kernels(device, values) ? PROBE_DONE : PROBE_CUDA_FAILED;
    for (uint32_t i = 0; status == PROBE_DONE && i < VALUE_COUNT; i++)
        status = values[i] == i + PROBE_KERNELS ? PROBE_DONE : PROBE_WRONG_RESULT;
    free(values);
    return status;
}

/* Returns only if CUDA fails. */
static enum probe_status die_while_busy(int device)
{
    void *kernel, *event;
    uint64_t ns = PROBE_BUSY_KERNEL_MS * UINT64_C(1000000);
    if (!load_kernel(device, spin_source, "steptape_spin_kernel", &kernel) ||
        cuEventCreate(&event, EVENT_WITHOUT_TIMING))
        return PROBE_CUDA_FAILED;
    for (int queued = 1; queued <= PROBE_BUSY_QUEUED; queued++) {
        if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL) ||
            (queued == PROBE_BUSY_FINISHED && cuEventRecord(event, NULL)))
            return PROBE_CUDA_FAILED;
    }
    /* This polls, because CUPTI might deliver its records at a synchronisation. */
    int result;
    while ((result = cuEventQuery(event)) == ERROR_NOT_READY)
        usleep(POLL_US);
    if (!result)
        raise(SIGKILL);
    return PROBE_CUDA_FAILED;
}

static int probe(struct options *options)
{
    const struct probe_options *own = options->own;
    int device;
    if (!load_driver())
        return PROBE_NO_DRIVER;
    if (cuInit(0) || cuDeviceGet(&device, 0))
        return PROBE_NO_DEVICE;
    if (options->operand_count && strcmp(options->operands[0], PROBE_BUSY) == 0)
        return die_while_busy(device);
    return own->self_test ? self_test(device) : PROBE_DONE;
}

const struct command probe_command = {
    "probe",
    NULL,
    "Usage: steptape probe [--self-test | busy]\n\n"
    "Starts CUDA, for `steptape doctor` to record. Exits with 0 if there is a GPU.\n"
    "With `busy` it kills itself while the GPU is at work.\n",
    .run = probe,
    .options = OPTION_TABLE(OWN_OPTION("self-test", probe_options, self_test)),
};
