#include "cupti/arguments.h"

#include "cupti/call_watchers.h"
#include "tape/rings.h"

#include <fnmatch.h>
#include <string.h>

static TAPE_THREAD_LOCAL int64_t failed_bytes;

/* CUPTI's records tell of mappings, at cuMemSetAccess and cuMemUnmap. Memory may be mapped twice,
 * not at all, or for another process, so we read the calls. */
void arguments_put_virtual_memory(CUpti_CallbackId id, const void *parameters)
{
    struct tape_virtual_memory memory = {0};
    if (id == CUPTI_DRIVER_TRACE_CBID_cuMemCreate) {
        const cuMemCreate_params *create = parameters;
        bool on_device = create->prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
        memory.action = TAPE_VIRTUAL_CREATE;
        memory.handle = (int64_t)*create->handle;
        memory.bytes = (int64_t)create->size;
        memory.device = on_device ? create->prop->location.id : TAPE_HOST_DEVICE;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle) {
        memory.action = TAPE_VIRTUAL_RETAIN;
        memory.handle =
            (int64_t) * ((const cuMemRetainAllocationHandle_params *)parameters)->handle;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemRelease) {
        memory.action = TAPE_VIRTUAL_RELEASE;
        memory.handle = (int64_t)((const cuMemRelease_params *)parameters)->handle;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemMap) {
        const cuMemMap_params *map = parameters;
        memory.action = TAPE_VIRTUAL_MAP;
        memory.handle = (int64_t)map->handle;
        memory.address = (int64_t)map->ptr;
        memory.bytes = (int64_t)map->size;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemUnmap) {
        const cuMemUnmap_params *unmap = parameters;
        memory.action = TAPE_VIRTUAL_UNMAP;
        memory.address = (int64_t)unmap->ptr;
        memory.bytes = (int64_t)unmap->size;
    } else {
        return;
    }
    tape_put(TAPE_VIRTUAL_MEMORY, &memory);
}

/* Only a default stream needs its context, and another may belong to any. */
static int64_t stream_id(CUcontext context, CUstream stream, bool is_per_thread)
{
    bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    uint32_t id;
    return cupti.GetStreamIdEx && cupti.GetStreamIdEx(is_default ? context : NULL, stream,
                                                      is_per_thread, &id) == CUPTI_SUCCESS
               ? (int64_t)id
               : -1;
}

/* In both layers the handles come first. */
void arguments_put_order(const CUpti_CallbackData *data, enum call_effect effect,
                         bool is_per_thread)
{
    void *const *handles = data->functionParams;
    struct tape_order order = {TAPE_HOST_WAITS, -1, 0};
    if (effect == RECORDS_EVENT)
        order = (struct tape_order){TAPE_RECORDS_EVENT,
                                    stream_id(data->context, handles[1], is_per_thread),
                                    (intptr_t)handles[0]};
    else if (effect == STALLS_STREAM)
        order = (struct tape_order){TAPE_STREAM_WAITS,
                                    stream_id(data->context, handles[0], is_per_thread),
                                    (intptr_t)handles[1]};
    else if (effect == AWAITS_STREAM)
        order.stream = stream_id(data->context, handles[0], is_per_thread);
    else if (effect == AWAITS_EVENT)
        order.event = (intptr_t)handles[0];
    if (order.event || (effect == AWAITS_STREAM && order.stream >= 0))
        tape_put(TAPE_ORDER, &order);
}

const void *arguments_downloaded(const CUpti_CallbackData *data)
{
    const cudaMemcpy_v3020_params *copy = data->functionParams;
    return copy && copy->kind == cudaMemcpyDeviceToHost ? copy->src : NULL;
}

/* An offset is stored plus one, so that 0 is none. */
#define AT(type, member) (offsetof(type, member) + 1)

struct stream_place arguments_find_stream(const char *name, enum call_effect effect)
{
    static const struct {
        const char *pattern;
        struct stream_place place;
    } launches[] = {
        {"cudaLaunch?(Cooperative)Kernel", {AT(cudaLaunchKernel_v7000_params, stream), false}},
        {"cuLaunch?(Cooperative)Kernel", {AT(cuLaunchKernel_params, hStream), false}},
        {"cudaLaunchKernelExC", {AT(cudaLaunchConfig_t, stream), true}},
        {"cuLaunchKernelEx", {AT(CUlaunchConfig, hStream), true}},
        {"cu?(da)GraphLaunch", {AT(cuGraphLaunch_params, hStream), false}},
    };
    for (size_t i = 0; i < COUNT_OF(launches); i++) {
        if (fnmatch(launches[i].pattern, name, FNM_EXTMATCH) == 0)
            return launches[i].place;
    }
    if (effect == RECORDS_EVENT)
        return (struct stream_place){AT(cuEventRecord_params, hStream), false};
    bool is_first = effect == AWAITS_STREAM || effect == STALLS_STREAM;
    return (struct stream_place){is_first ? AT(cuStreamWaitEvent_params, hStream) : 0, false};
}

/* A default stream goes by the address of its context, or for one thread's by a mix with that of
 * one of the thread's variables. */
int64_t arguments_queue(const CUpti_CallbackData *data, struct stream_place place,
                        bool is_per_thread)
{
    const char *holder = place.offset ? data->functionParams : NULL;
    if (holder && place.is_in_configuration)
        holder = *(const char *const *)holder;
    if (!holder)
        return 0;
    CUstream stream = *(const CUstream *)(holder + place.offset - 1);
    if (stream == CU_STREAM_PER_THREAD || (!stream && is_per_thread))
        return data->context ? (intptr_t)data->context ^ (intptr_t)&failed_bytes : 0;
    return !stream || stream == CU_STREAM_LEGACY ? (intptr_t)data->context : (intptr_t)stream;
}

void arguments_put_failed_request(const char *name, const CUpti_CallbackData *data)
{
    /* Each takes the place for its result, and then the size. */
    static const char *const allocations[] = {
        "cudaMalloc", "cudaMallocAsync", "cudaMallocFromPoolAsync",
        "cuMemAlloc", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
    };
    _Static_assert((int)CUDA_ERROR_OUT_OF_MEMORY == (int)cudaErrorMemoryAllocation, "one code");
    failed_bytes = 0;
    uint32_t device;
    const int *result = data->functionReturnValue;
    if (!result || *result != CUDA_ERROR_OUT_OF_MEMORY || !data->functionParams ||
        !cupti.GetDeviceId || cupti.GetDeviceId(data->context, &device) != CUPTI_SUCCESS)
        return;
    for (size_t i = 0; i < sizeof(allocations) / sizeof(*allocations); i++) {
        if (strcmp(name, allocations[i]) != 0)
            continue;
        size_t bytes = ((const cuMemAlloc_v2_params *)data->functionParams)->bytesize;
        failed_bytes = bytes < INT64_MAX ? (int64_t)bytes : INT64_MAX;
        tape_put(TAPE_FAILED_REQUEST, &(struct tape_failed_request){device, failed_bytes, false});
    }
}

int64_t cupti_take_failed_request(void)
{
    int64_t bytes = failed_bytes;
    failed_bytes = 0;
    return bytes;
}
