/* Contexts, primary or not, and each thread's stack of them. */
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/host_functions.h"
#include "tests/simgpu/driver/model.h"

static _Thread_local CUcontext stack[32];
static _Thread_local size_t depth;

static CUcontext *contexts;
static size_t context_count;

/* Held while a primary context is made, so that nobody uses it before CUPTI has announced it. */
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;

static CUcontext top_of_stack(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUcontext context_current(void)
{
    CUcontext context = top_of_stack();
    return context && !context->destroyed ? context : NULL;
}

CUresult context_require(CUcontext *context)
{
    *context = context_current();
    if (*context)
        return fault_status();
    return top_of_stack() ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT;
}

CUcontext simgpu_current_context(int *device)
{
    *device = top_of_stack() ? top_of_stack()->device->ordinal : -1;
    return context_current();
}

int64_t contexts_busy_until(void)
{
    HOLD(&model_lock);
    int64_t latest_ns = 0;
    for (size_t i = 0; i < context_count; i++)
        latest_ns = MAX(latest_ns, contexts[i]->busy_until_ns);
    return latest_ns;
}

static CUcontext context_new(struct device *device)
{
    int64_t start_ns = clock_now_ns();
    CUcontext context = NEW(struct CUctx_st);
    context->device = device;
    context->null_stream = stream_new(context, CU_STREAM_DEFAULT, 0);
    {
        HOLD(&model_lock);
        GROW(contexts, context_count);
        contexts[context_count++] = context;
        context->id = (uint32_t)context_count;
        device->has_had_context = true;
    }
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL, NULL);
    record_context(context);
    record_overhead(CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE, start_ns);
    return context;
}

CUresult context_drain(CUcontext context)
{
    pthread_mutex_lock(&model_lock);
    int64_t until_ns = context->busy_until_ns;
    pthread_mutex_unlock(&model_lock);
    TRY(fault_wait_until(until_ns));
    host_functions_await(until_ns);
    return CUDA_SUCCESS;
}

static void context_end(CUcontext context)
{
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL, NULL);
    context_drain(context);
    memory_release_context(context);
    context->destroyed = true;
}

static CUresult push(CUcontext context)
{
    if (!context || depth == COUNT_OF(stack))
        return CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *popped)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    if (popped)
        *popped = stack[depth];
    return CUDA_SUCCESS;
}

static CUresult set_current(CUcontext context)
{
    pop(NULL);
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    return TRACED(cuCtxPushCurrent_v2, push(context), context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    return TRACED(cuCtxPopCurrent_v2, pop(context), context);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    return TRACED(cuCtxSetCurrent, set_current(context), context);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    return TRACED(cuCtxGetCurrent, GIVE(context, context_current()), context);
}

static CUresult create(CUcontext *context, CUdevice ordinal)
{
    struct device *device = device_find(ordinal);
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    TRY(GIVE(context, context_new(device)));
    return push(*context);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    return TRACED(cuCtxCreate_v2, create(context, device), context, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device)
{
    return TRACED(cuCtxCreate_v3, create(context, device), context, affinities, count, flags,
                  device);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *options, unsigned flags,
                        CUdevice device)
{
    return TRACED(cuCtxCreate_v4, create(context, device), context, options, flags, device);
}
#endif

static CUresult destroy(CUcontext context)
{
    if (!context || context->destroyed || context == context->device->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_end(context);
    return context == top_of_stack() ? pop(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    return TRACED(cuCtxDestroy_v2, destroy(context), context);
}

static CUresult retain_primary(CUcontext *context, struct device *device, bool for_runtime)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    HOLD(&primary_lock);
    if (!device->primary)
        device->primary = context_new(device);
    device->primary_users += !(for_runtime && device->runtime_uses_primary);
    device->runtime_uses_primary |= for_runtime;
    return GIVE(context, device->primary);
}

CUresult simgpu_primary_context(int device, bool make_current, CUcontext *context)
{
    TRY(retain_primary(context, device_find(device), true));
    return make_current ? set_current(*context) : CUDA_SUCCESS;
}

static CUresult release_primary(struct device *device, bool for_all_users)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    HOLD(&primary_lock);
    if (!device->primary)
        return for_all_users ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
    device->primary_users = for_all_users ? 0 : device->primary_users - 1;
    if (device->primary_users == 0) {
        context_end(device->primary);
        device->primary = NULL;
        device->runtime_uses_primary = false;
    }
    return CUDA_SUCCESS;
}

static CUresult describe_primary(const struct device *device, unsigned *flags, int *active)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    TRY(GIVE(flags, 0));
    return GIVE(active, device->primary != NULL);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    return TRACED(cuDevicePrimaryCtxRetain, retain_primary(context, device_find(device), false),
                  context, device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return TRACED(cuDevicePrimaryCtxRelease_v2, release_primary(device_find(device), false),
                  device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    return TRACED(cuDevicePrimaryCtxReset_v2, release_primary(device_find(device), true), device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    return TRACED(cuDevicePrimaryCtxGetState, describe_primary(device_find(device), flags, active),
                  device, flags, active);
}

static CUresult given_or_current(CUcontext *context)
{
    if (!*context)
        *context = context_current();
    return *context ? CUDA_SUCCESS : context_require(context);
}

static CUresult give_device(CUdevice *device, CUcontext context)
{
    TRY(given_or_current(&context));
    return GIVE(device, context->device->ordinal);
}

static CUresult synchronize(CUcontext context)
{
    TRY(given_or_current(&context));
    int64_t start_ns = clock_now_ns();
    TRY(context_drain(context));
    pools_trim_after_sync(context->device);
    record_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, context, NULL, NULL,
                start_ns);
    announce_synchronized(context, NULL);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return TRACED(cuCtxGetDevice, give_device(device, NULL), device);
}

CUresult cuCtxSynchronize(void)
{
    return TRACED_AS(cuCtxSynchronize, NULL, driver_ready(), synchronize(NULL), NULL);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    return TRACED(cuCtxGetDevice_v2, give_device(device, context), device, context);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    return TRACED(cuCtxSynchronize_v2, synchronize(context), context);
}
#endif

static CUresult enable_peer(CUcontext peer)
{
    CUcontext context;
    TRY(context_require(&context));
    if (!peer || peer->device == context->device)
        return CUDA_ERROR_INVALID_DEVICE;
    HOLD(&model_lock);
    uint32_t bit = 1U << peer->device->ordinal;
    if (context->peers & bit)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= bit;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    return TRACED(cuCtxEnablePeerAccess, enable_peer(peer), peer, flags);
}

static CUresult give_priorities(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    return TRACED(cuCtxGetStreamPriorityRange, give_priorities(least, greatest), least, greatest);
}

/* Limits bound what kernels do, and kernels do nothing. */
CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    return TRACED(cuCtxGetLimit, GIVE(value, 8 << 20), value, limit);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return TRACED(cuCtxSetLimit, CUDA_SUCCESS, limit, value);
}
