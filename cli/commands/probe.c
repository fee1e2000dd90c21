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

/* Adds one to each 32-bit value. The driver compiles PTX for whatever GPU it has. */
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

/* Waits for so many nanoseconds. */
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

/* The driver's functions return 0 for success. */
static struct {
    int (*init)(unsigned flags);
    int (*device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*load_module)(void **module, const void *image);
    int (*function)(void **function, void *module, const char *name);
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*release)(uint64_t address);
    int (*fill)(uint64_t address, unsigned char value, size_t bytes);
    int (*upload)(uint64_t address, const void *source, size_t bytes);
    int (*download)(void *target, uint64_t address, size_t bytes);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **parameters, void **extra);
    int (*synchronize)(void);
    int (*create_event)(void **event, unsigned flags);
    int (*record_event)(void *event, void *stream);
    int (*query_event)(void *event);
} cuda;

static bool load_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver && (cuda.init = dlsym(driver, "cuInit")) &&
           (cuda.device = dlsym(driver, "cuDeviceGet")) &&
           (cuda.retain_context = dlsym(driver, "cuDevicePrimaryCtxRetain")) &&
           (cuda.set_context = dlsym(driver, "cuCtxSetCurrent")) &&
           (cuda.load_module = dlsym(driver, "cuModuleLoadData")) &&
           (cuda.function = dlsym(driver, "cuModuleGetFunction")) &&
           (cuda.allocate = dlsym(driver, "cuMemAlloc_v2")) &&
           (cuda.release = dlsym(driver, "cuMemFree_v2")) &&
           (cuda.fill = dlsym(driver, "cuMemsetD8_v2")) &&
           (cuda.upload = dlsym(driver, "cuMemcpyHtoD_v2")) &&
           (cuda.download = dlsym(driver, "cuMemcpyDtoH_v2")) &&
           (cuda.launch = dlsym(driver, "cuLaunchKernel")) &&
           (cuda.synchronize = dlsym(driver, "cuCtxSynchronize")) &&
           (cuda.create_event = dlsym(driver, "cuEventCreate")) &&
           (cuda.record_event = dlsym(driver, "cuEventRecord")) &&
           (cuda.query_event = dlsym(driver, "cuEventQuery"));
}

static bool load_kernel(int device, const char *source, const char *name, void **kernel)
{
    void *context, *module;
    return !cuda.retain_context(&context, device) && !cuda.set_context(context) &&
           !cuda.load_module(&module, source) && !cuda.function(kernel, module, name);
}

static bool run_kernels(int device, uint32_t *values)
{
    void *kernel;
    uint64_t address;
    if (!load_kernel(device, kernel_source, "steptape_self_test", &kernel) ||
        cuda.allocate(&address, PROBE_BYTES) || cuda.fill(address, 0, PROBE_BYTES) ||
        cuda.upload(address, values, PROBE_BYTES))
        return false;
    for (int i = 0; i < PROBE_KERNELS; i++) {
        if (cuda.launch(kernel, VALUE_COUNT / THREADS_PER_BLOCK, 1, 1, THREADS_PER_BLOCK, 1, 1, 0,
                        NULL, (void *[]){&address}, NULL))
            return false;
    }
    return !cuda.synchronize() && !cuda.download(values, address, PROBE_BYTES) &&
           !cuda.release(address);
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
        cuda.create_event(&event, EVENT_WITHOUT_TIMING))
        return PROBE_CUDA_FAILED;
    for (int queued = 1; queued <= PROBE_BUSY_QUEUED; queued++) {
        if (cuda.launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL) ||
            (queued == PROBE_BUSY_FINISHED && cuda.record_event(event, NULL)))
            return PROBE_CUDA_FAILED;
    }
    /* This polls, because CUPTI might deliver its records at a synchronisation. */
    int result;
    while ((result = cuda.query_event(event)) == ERROR_NOT_READY)
        usleep(POLL_US);
    if (!result)
        raise(SIGKILL);
    return PROBE_CUDA_FAILED;
}

static int probe(const struct options *options)
{
    const struct probe_options *own = options->own;
    int device;
    if (!load_driver())
        return PROBE_NO_DRIVER;
    if (cuda.init(0) || cuda.device(&device, 0))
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
    .own_size = sizeof(struct probe_options),
};
