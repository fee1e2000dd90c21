/* Copies and memsets. The bytes move at once; the stream is then busy for the modelled time. */
#include "tests/simgpu/driver/model.h"

enum {
    TRANSFER_SETUP_NS = 1500,
    DEVICE_BYTES_PER_NS = 700,
    PEER_BYTES_PER_NS = 200,
    PINNED_BYTES_PER_NS = 24,
    PAGEABLE_BYTES_PER_NS = 8,
    CHUNK_BYTES = 4096,
};

/* Chunks that would not change are left alone, so that zero pages stay without memory. */
static void write_chunk(char *target, const char *source, size_t bytes)
{
    if (memcmp(target, source, bytes) != 0)
        memmove(target, source, bytes);
}

void copy_perform(const struct work *work)
{
    if (work->kind == WORK_KERNEL)
        return;
    char pattern[CHUNK_BYTES];
    size_t width = work->bytes / work->rows;
    for (size_t i = 0; work->kind == WORK_MEMSET && i < MIN(width, CHUNK_BYTES); i++)
        pattern[i] = (char)(work->value >> (i % work->value_bytes * 8));
    for (size_t row = 0; row < work->rows; row++) {
        for (size_t done = 0; done < width; done += CHUNK_BYTES) {
            const char *source = work->kind == WORK_MEMSET
                                     ? pattern
                                     : work->source.address + row * work->source.pitch + done;
            write_chunk(work->target.address + row * work->target.pitch + done, source,
                        MIN(width - done, CHUNK_BYTES));
        }
    }
}

static bool touches(const struct work *copy, CUpti_ActivityMemoryKind kind)
{
    return copy->source.kind == kind || copy->target.kind == kind;
}

static size_t bytes_per_ns(const struct work *copy)
{
    if (touches(copy, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE))
        return PAGEABLE_BYTES_PER_NS;
    if (touches(copy, CUPTI_ACTIVITY_MEMORY_KIND_PINNED))
        return PINNED_BYTES_PER_NS;
    return copy->source.device == copy->target.device ? DEVICE_BYTES_PER_NS : PEER_BYTES_PER_NS;
}

/* A copy into pageable memory blocks even if it is asynchronous; one between devices never does. */
static bool blocks_host(const struct work *copy)
{
    if (copy->async)
        return copy->target.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return touches(copy, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE) ||
           touches(copy, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
}

static CUresult time_copy(struct work *copy)
{
    if (!copy->source.address || !copy->target.address)
        return CUDA_ERROR_INVALID_VALUE;
    copy->kind = WORK_MEMCPY;
    copy->duration_ns = TRANSFER_SETUP_NS + (int64_t)(copy->bytes / bytes_per_ns(copy));
    return CUDA_SUCCESS;
}

static CUresult submit_copy(struct work *copy, CUstream stream)
{
    if (!copy->bytes)
        return CUDA_SUCCESS;
    TRY(time_copy(copy));
    TRY(stream_submit(stream, copy));
    return blocks_host(copy) ? fault_wait_until(copy->end_ns) : CUDA_SUCCESS;
}

static CUresult copy_line(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream,
                          bool async)
{
    struct work copy = {.source = memory_locate(host_pointer(source)),
                        .target = memory_locate(host_pointer(target)),
                        .bytes = bytes,
                        .rows = 1,
                        .async = async};
    return submit_copy(&copy, stream);
}

static struct place locate_corner(CUmemorytype type, const void *host, CUdeviceptr device,
                                  size_t x_bytes, size_t y, size_t pitch)
{
    const char *base = type == CU_MEMORYTYPE_HOST ? host : host_pointer(device);
    struct place place = memory_locate(base + y * pitch + x_bytes);
    place.pitch = pitch;
    return place;
}

/* CUDA's shapes of two and of three dimensions have these members in common. */
#define ROWS_OF(shape)                                                                             \
    (struct work)                                                                                  \
    {                                                                                              \
        .source = locate_corner((shape)->srcMemoryType, (shape)->srcHost, (shape)->srcDevice,      \
                                (shape)->srcXInBytes, (shape)->srcY, (shape)->srcPitch),           \
        .target = locate_corner((shape)->dstMemoryType, (shape)->dstHost, (shape)->dstDevice,      \
                                (shape)->dstXInBytes, (shape)->dstY, (shape)->dstPitch),           \
        .bytes = (shape)->WidthInBytes * (shape)->Height, .rows = (shape)->Height                  \
    }
#define HAS_ARRAY(shape)                                                                           \
    ((shape)->srcMemoryType == CU_MEMORYTYPE_ARRAY || (shape)->dstMemoryType == CU_MEMORYTYPE_ARRAY)

static CUresult copy_rows(const CUDA_MEMCPY2D *shape, CUstream stream, bool async)
{
    if (HAS_ARRAY(shape))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct work copy = ROWS_OF(shape);
    copy.async = async;
    return submit_copy(&copy, stream);
}

CUresult copy_describe(struct work *work, const CUDA_MEMCPY3D *shape)
{
    if (HAS_ARRAY(shape) || shape->Depth > 1 || shape->srcZ || shape->dstZ)
        return CUDA_ERROR_NOT_SUPPORTED;
    *work = ROWS_OF(shape);
    work->async = true;
    return work->bytes && shape->Depth ? time_copy(work) : CUDA_ERROR_INVALID_VALUE;
}

CUresult memset_describe(struct work *work, const CUDA_MEMSET_NODE_PARAMS *shape)
{
    unsigned size = shape->elementSize;
    *work = (struct work){.kind = WORK_MEMSET,
                          .target = memory_locate(host_pointer(shape->dst)),
                          .bytes = shape->width * shape->height * size,
                          .rows = shape->height,
                          .async = true,
                          .value = shape->value,
                          .value_bytes = size};
    work->target.pitch = shape->pitch;
    work->duration_ns = TRANSFER_SETUP_NS + (int64_t)(work->bytes / DEVICE_BYTES_PER_NS / 2);
    bool is_valid = work->bytes && (size == 1 || size == 2 || size == 4) &&
                    work->target.kind != CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult fill(CUdeviceptr target, uint32_t value, uint32_t value_bytes, size_t count,
                     CUstream stream, bool async)
{
    struct work work;
    if (!count)
        return CUDA_SUCCESS;
    TRY(memset_describe(&work,
                        &(CUDA_MEMSET_NODE_PARAMS){target, 0, value, value_bytes, count, 1}));
    work.async = async;
    return stream_submit(stream, &work);
}

/* Addresses are unified, so the variants differ only in their types and in what CUPTI reports. */
#define DEFINE_COPY(name, async_name, target_type, source_type)                                    \
    CUresult name(target_type target, source_type source, size_t bytes)                            \
    {                                                                                              \
        return TRACED(name, copy_line((uintptr_t)target, (uintptr_t)source, bytes, NULL, false),   \
                      target, source, bytes);                                                      \
    }                                                                                              \
    CUresult async_name(target_type target, source_type source, size_t bytes, CUstream stream)     \
    {                                                                                              \
        return TRACED(async_name,                                                                  \
                      copy_line((uintptr_t)target, (uintptr_t)source, bytes, stream, true),        \
                      target, source, bytes, stream);                                              \
    }

DEFINE_COPY(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr)
DEFINE_COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *)
DEFINE_COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr)
DEFINE_COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr)

#define DEFINE_MEMSET(name, async_name, type)                                                      \
    CUresult name(CUdeviceptr target, type value, size_t count)                                    \
    {                                                                                              \
        return TRACED(name, fill(target, value, sizeof(type), count, NULL, false), target, value,  \
                      count);                                                                      \
    }                                                                                              \
    CUresult async_name(CUdeviceptr target, type value, size_t count, CUstream stream)             \
    {                                                                                              \
        return TRACED(async_name, fill(target, value, sizeof(type), count, stream, true), target,  \
                      value, count, stream);                                                       \
    }

DEFINE_MEMSET(cuMemsetD8_v2, cuMemsetD8Async, unsigned char)
DEFINE_MEMSET(cuMemsetD16_v2, cuMemsetD16Async, unsigned short)
DEFINE_MEMSET(cuMemsetD32_v2, cuMemsetD32Async, unsigned)

CUresult cuMemcpyPeer(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                      CUcontext source_context, size_t bytes)
{
    return TRACED(cuMemcpyPeer, copy_line(target, source, bytes, NULL, false), target,
                  target_context, source, source_context, bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                           CUcontext source_context, size_t bytes, CUstream stream)
{
    return TRACED(cuMemcpyPeerAsync, copy_line(target, source, bytes, stream, true), target,
                  target_context, source, source_context, bytes, stream);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *shape)
{
    return TRACED(cuMemcpy2D_v2, copy_rows(shape, NULL, false), shape);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *shape, CUstream stream)
{
    return TRACED(cuMemcpy2DAsync_v2, copy_rows(shape, stream, true), shape, stream);
}
