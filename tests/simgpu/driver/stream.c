/* Streams. Each has a clock: work is given its start and end when it is queued. */
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/health.h"
#include "tests/simgpu/driver/host_functions.h"
#include "tests/simgpu/driver/model.h"

enum {
    LAUNCH_LATENCY_NS = 4000, /* From the call to the start, on an idle stream. */
    DISPATCH_GAP_NS = 800,    /* Between two pieces of work that were both waiting. */
    FIRST_STREAM_ID = 7,      /* The driver keeps the lower ones for itself. */
};

CUstream stream_new(CUcontext context, unsigned flags, int priority)
{
    static _Atomic uint32_t next_id = FIRST_STREAM_ID;
    CUstream stream = NEW(struct CUstream_st);
    *stream = (struct CUstream_st){
        .id = next_id++, .context = context, .flags = flags, .priority = priority};
    return stream;
}

static CUstream per_thread_stream(CUcontext context)
{
    static _Thread_local CUstream streams[MAX_DEVICES];
    CUstream *stream = &streams[context->device->ordinal];
    if (!*stream || (*stream)->context != context)
        *stream = stream_new(context, CU_STREAM_DEFAULT, 0);
    return *stream;
}

static bool is_special(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUresult stream_resolve(CUstream *stream)
{
    if (!is_special(*stream)) {
        if ((*stream)->context->destroyed)
            return CUDA_ERROR_CONTEXT_IS_DESTROYED;
        return (*stream)->destroyed ? CUDA_ERROR_INVALID_HANDLE : fault_status();
    }
    CUcontext context;
    TRY(context_require(&context));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->null_stream;
    return CUDA_SUCCESS;
}

/* The null stream and the blocking streams of a context wait for each other. */
int64_t stream_ready_at(CUstream stream)
{
    CUcontext context = stream->context;
    if (stream == context->null_stream)
        return context->blocking_busy_until_ns;
    if (stream->flags & CU_STREAM_NON_BLOCKING)
        return stream->busy_until_ns;
    return MAX(stream->busy_until_ns, context->null_stream->busy_until_ns);
}

void stream_extend(CUstream stream, int64_t until_ns)
{
    CUcontext context = stream->context;
    stream->busy_until_ns = MAX(stream->busy_until_ns, until_ns);
    context->busy_until_ns = MAX(context->busy_until_ns, until_ns);
    if (!(stream->flags & CU_STREAM_NON_BLOCKING))
        context->blocking_busy_until_ns = MAX(context->blocking_busy_until_ns, until_ns);
}

void stream_schedule(CUstream stream, struct work *work)
{
    call_attach_work(work);
    work->device = stream->context->device->ordinal;
    work->context_id = stream->context->id;
    work->stream_id = stream->id;
    bool faults = fault_chooses(work);

    HOLD(&model_lock);
    work->stream_free_ns = stream->busy_until_ns;
    work->start_ns =
        MAX(clock_now_ns() + LAUNCH_LATENCY_NS, stream_ready_at(stream) + DISPATCH_GAP_NS);
    health_slow_down(stream->context->device->physical, work);
    work->end_ns = work->start_ns + work->duration_ns;
    stream_extend(stream, work->end_ns);
    if (faults)
        fault_schedule(work);
}

/* Notes when a launch ends, and returns when its place in the queue becomes free. */
static int64_t take_queue_slot(CUstream stream, int64_t end_ns)
{
    HOLD(&model_lock);
    if (!stream->recent_ends_ns)
        stream->recent_ends_ns = checked(calloc(STREAM_DEPTH, sizeof(int64_t)));
    int64_t *slot = &stream->recent_ends_ns[stream->queued++ % STREAM_DEPTH];
    int64_t free_ns = *slot;
    *slot = end_ns;
    return free_ns;
}

CUresult stream_throttle(CUstream stream, const struct work *work)
{
    int64_t free_ns = take_queue_slot(stream, work->end_ns);
    if (driver_blocks_launches() && (work->kind == WORK_KERNEL || work->graph_id))
        return fault_wait_until(work->end_ns);
    /* The work is queued, so the launch has succeeded whatever happens during this wait. */
    fault_wait_until(free_ns);
    return CUDA_SUCCESS;
}

static void wait_for_peers(CUstream stream, struct work *work)
{
    work->end_ns = work->meeting->meet(work->meeting, work->start_ns) + work->duration_ns;
    HOLD(&model_lock);
    stream_extend(stream, work->end_ns);
}

CUresult stream_submit(CUstream stream, struct work *work)
{
    TRY(stream_resolve(&stream));
    if (stream->capture)
        return graph_capture(stream->capture, work);
    copy_perform(work);
    stream_schedule(stream, work);
    if (work->meeting)
        wait_for_peers(stream, work);
    work_report(work);
    return stream_throttle(stream, work);
}

static CUresult create(CUstream *stream, unsigned flags, int priority)
{
    CUcontext context;
    TRY(context_require(&context));
    TRY(GIVE(stream, stream_new(context, flags, priority)));
    announce_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, context, *stream, NULL);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return TRACED(cuStreamCreate, create(stream, flags, 0), stream, flags);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return TRACED(cuStreamCreateWithPriority, create(stream, flags, priority), stream, flags,
                  priority);
}

static CUresult destroy(CUstream stream)
{
    if (is_special(stream) || stream->destroyed)
        return CUDA_ERROR_INVALID_HANDLE;
    announce_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream->context, stream, NULL);
    HOLD(&model_lock);
    stream->destroyed = true;
    free(stream->recent_ends_ns);
    stream->recent_ends_ns = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    return TRACED(cuStreamDestroy_v2, destroy(stream), stream);
}

static CUresult find_idle_time(CUstream *stream, int64_t *idle_ns)
{
    TRY(stream_resolve(stream));
    TRY(graph_refuse(*stream));
    HOLD(&model_lock);
    *idle_ns = stream_ready_at(*stream);
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUstream stream)
{
    int64_t start_ns = clock_now_ns(), idle_ns;
    TRY(find_idle_time(&stream, &idle_ns));
    TRY(fault_wait_until(idle_ns));
    host_functions_await(idle_ns);
    pools_trim_after_sync(stream->context->device);
    record_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, stream->context, stream,
                NULL, start_ns);
    announce_synchronized(stream->context, stream);
    return CUDA_SUCCESS;
}

static CUresult query(CUstream stream)
{
    int64_t idle_ns;
    TRY(find_idle_time(&stream, &idle_ns));
    return idle_ns <= clock_now_ns() ? fault_status() : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return TRACED(cuStreamSynchronize, synchronize(stream), stream);
}

CUresult cuStreamQuery(CUstream stream)
{
    return TRACED(cuStreamQuery, query(stream), stream);
}

CUresult stream_run_on_host(CUstream stream, CUhostFn function, void *data)
{
    int64_t idle_ns;
    TRY(find_idle_time(&stream, &idle_ns));
    host_functions_add(idle_ns, function, data);
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    return TRACED(cuLaunchHostFunc, stream_run_on_host(stream, function, data), stream, function,
                  data);
}

/* Gives a member of the stream that `handle` stands for. */
#define GIVE_MEMBER(pointer, handle, member)                                                       \
    ({                                                                                             \
        CUstream resolved_ = (handle);                                                             \
        CUresult result_ = stream_resolve(&resolved_);                                             \
        result_ ? result_ : GIVE(pointer, resolved_->member);                                      \
    })

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    return TRACED(cuStreamGetPriority, GIVE_MEMBER(priority, stream, priority), stream, priority);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    return TRACED(cuStreamGetFlags, GIVE_MEMBER(flags, stream, flags), stream, flags);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    return TRACED(cuStreamGetId, GIVE_MEMBER(id, stream, id), stream, id);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    return TRACED(cuStreamGetCtx, GIVE_MEMBER(context, stream, context), stream, context);
}
