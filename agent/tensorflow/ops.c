/* Every kernel, eager or in a graph, runs through its device's Compute or ComputeAsync. */
#include "agent/glances.h"
#include "agent/symbols.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/bfc.h"
#include "agent/tensorflow/completion.h"
#include "agent/tensorflow/kernels.h"
#include "agent/tensorflow/libraries.h"
#include "host_timers/selection.h"
#include "host_timers/timers.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#define CPU "_ZN10tensorflow16ThreadPoolDevice"
#define GPU "_ZN10tensorflow13BaseGPUDevice"
#define COMPUTE "7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"
#define COMPUTE_ASYNC "12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextESt8functionIFvvEE"

typedef void compute_function(void *device, void *kernel, void *context);
/* `done` is passed by value, so it is ours to change and the caller's to destroy. */
typedef void compute_async_function(void *device, void *kernel, void *context,
                                    struct cxx_function *done);

/* The GPU's idle time needs its cause in every step, so the waits for input are always recorded. */
static bool wants_op(const void *kernel)
{
    return tensorflow_is_recording() &&
           (selection_wants_ops() || (kernels_wait_for_input(kernel) && selection_is_by_budget()));
}

struct unrecorded_kernel {
    struct unrecorded_op op;
    const void *original, *kernel, *context;
};

static bool describe_unrecorded(const struct unrecorded_op *op, struct tape_span_begin *span)
{
    const struct unrecorded_kernel *own = (const struct unrecorded_kernel *)op;
    bool is_known = kernels_describe(own->original, own->kernel, own->context, span);
    span->kind = TAPE_SPAN_GRAPH_HOLDER;
    return is_known;
}

static bool begin(int64_t id, const void *original, const void *kernel, const void *context)
{
    struct tape_span_begin span = {.id = id, .sequence = -1};
    if (!kernels_describe(original, kernel, context, &span))
        return false;
    tape_put(TAPE_SPAN_BEGIN, &span);
    return true;
}

static void compute(compute_function *original, void *device, void *kernel, void *context)
{
    int64_t id = (int64_t)(uintptr_t)context;
    bool is_timed = wants_op(kernel) && begin(id, original, kernel, context);
    const struct unrecorded_op *outer = glances_op;
    struct unrecorded_kernel own = {{describe_unrecorded}, original, kernel, context};
    glances_op = is_timed ? NULL : &own.op;
    original(device, kernel, context);
    glances_op = outer;
    if (is_timed)
        timer_end(id);
}

static void compute_async(compute_async_function *original, void *device, void *kernel,
                          void *context, struct cxx_function *done)
{
    /* Not the context's address: by the time that the call returns, another op may have it. */
    int64_t id = wants_op(kernel) ? timer_new_id() : 0;
    bool is_timed = id && begin(id, original, kernel, context);
    bool is_watched = is_timed && completion_watch(done, id);
    original(device, kernel, context, done);
    if (is_watched) {
        timer_phase(id, TAPE_RETURNED);
    } else if (is_timed) {
        timer_end(id);
        tape_count_loss("ends_of_asynchronous_ops", 1);
    }
}

compute_function tensorflow_compute_on_cpu EXPORTED_AS(CPU COMPUTE);
void tensorflow_compute_on_cpu(void *device, void *kernel, void *context)
{
    FIND_ORIGINAL_METHOD(compute_function, CPU COMPUTE, FRAMEWORK_LIBRARY, device);
    compute(original, device, kernel, context);
}

compute_function tensorflow_compute_on_gpu EXPORTED_AS(GPU COMPUTE);
void tensorflow_compute_on_gpu(void *device, void *kernel, void *context)
{
    FIND_ORIGINAL_METHOD(compute_function, GPU COMPUTE, FRAMEWORK_LIBRARY, device);
    bfc_check_gpu_allocator();
    compute(original, device, kernel, context);
}

compute_async_function tensorflow_start_on_cpu EXPORTED_AS(CPU COMPUTE_ASYNC);
void tensorflow_start_on_cpu(void *device, void *kernel, void *context, struct cxx_function *done)
{
    FIND_ORIGINAL_METHOD(compute_async_function, CPU COMPUTE_ASYNC, FRAMEWORK_LIBRARY, device);
    compute_async(original, device, kernel, context, done);
}

compute_async_function tensorflow_start_on_gpu EXPORTED_AS(GPU COMPUTE_ASYNC);
void tensorflow_start_on_gpu(void *device, void *kernel, void *context, struct cxx_function *done)
{
    FIND_ORIGINAL_METHOD(compute_async_function, GPU COMPUTE_ASYNC, FRAMEWORK_LIBRARY, device);
    bfc_check_gpu_allocator();
    compute_async(original, device, kernel, context, done);
}
