/* Events: a moment on a stream's clock, which the host or another stream can wait for. */
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/model.h"

#undef cuEventElapsedTime

struct CUevent_st {
    struct event_mark mark;
    CUcontext context;
    unsigned flags;
    int64_t time_ns;      /* 0 until it is recorded. */
    CUstream captured_in; /* Set if it was last recorded during a capture. */
    CUevent next_free;
};

/* Destroyed events are used again, and with them their ids. */
static CUevent free_events;

static CUresult create(CUevent *result, unsigned flags)
{
    static uint32_t last_id;
    CUcontext context;
    TRY(context_require(&context));
    if (!result)
        return CUDA_ERROR_INVALID_VALUE;
    HOLD(&model_lock);
    CUevent event = free_events ? free_events : NEW(struct CUevent_st);
    uint32_t id = free_events ? event->mark.id : ++last_id;
    free_events = event->next_free;
    *event = (struct CUevent_st){.mark.id = id, .context = context, .flags = flags};
    *result = event;
    return CUDA_SUCCESS;
}

static CUresult check(CUevent event)
{
    return event && event->context ? fault_status() : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult destroy(CUevent event)
{
    TRY(check(event));
    HOLD(&model_lock);
    event->context = NULL;
    event->next_free = free_events;
    free_events = event;
    return CUDA_SUCCESS;
}

CUresult event_record(CUevent event, CUstream stream)
{
    static uint64_t last_sync_id;
    TRY(check(event));
    TRY(stream_resolve(&stream));
    {
        HOLD(&model_lock);
        event->captured_in = stream->capture ? stream : NULL;
        if (event->captured_in)
            return CUDA_SUCCESS;
        int64_t now_ns = clock_now_ns();
        event->time_ns = MAX(now_ns, stream_ready_at(stream));
        event->mark.sync_id = ++last_sync_id;
    }
    record_event(stream, &event->mark);
    return CUDA_SUCCESS;
}

CUresult event_hold_stream(CUevent event, CUstream stream)
{
    int64_t start_ns = clock_now_ns();
    TRY(check(event));
    TRY(stream_resolve(&stream));
    {
        HOLD(&model_lock);
        if (event->captured_in && event->captured_in->capture)
            graph_join(event->captured_in->capture, stream);
        if (stream->capture)
            return CUDA_SUCCESS;
        stream_extend(stream, event->time_ns);
    }
    record_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, stream->context, stream,
                &event->mark, start_ns);
    return CUDA_SUCCESS;
}

/* CUPTI reports a query that succeeds as a wait, too. */
static CUresult await(CUevent event, bool block)
{
    int64_t start_ns = clock_now_ns();
    TRY(check(event));
    if (event->captured_in && event->captured_in->capture)
        return CUDA_ERROR_CAPTURED_EVENT;
    if (!block && event->time_ns > start_ns)
        return CUDA_ERROR_NOT_READY;
    TRY(fault_wait_until(event->time_ns));
    record_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, event->context, NULL,
                &event->mark, start_ns);
    return CUDA_SUCCESS;
}

static CUresult give_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    TRY(check(start));
    TRY(check(end));
    if (!start->time_ns || !end->time_ns || ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_HANDLE;
    if (MAX(start->time_ns, end->time_ns) > clock_now_ns())
        return CUDA_ERROR_NOT_READY;
    return GIVE(milliseconds, (float)(end->time_ns - start->time_ns) / NS_PER_MS);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    return TRACED(cuEventCreate, create(event, flags), event, flags);
}

CUresult cuEventDestroy_v2(CUevent event)
{
    return TRACED(cuEventDestroy_v2, destroy(event), event);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return TRACED(cuEventRecord, event_record(event, stream), event, stream);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    return TRACED(cuEventRecordWithFlags, event_record(event, stream), event, stream, flags);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return TRACED(cuStreamWaitEvent, event_hold_stream(event, stream), stream, event, flags);
}

CUresult cuEventQuery(CUevent event)
{
    return TRACED(cuEventQuery, await(event, false), event);
}

CUresult cuEventSynchronize(CUevent event)
{
    return TRACED(cuEventSynchronize, await(event, true), event);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return TRACED(cuEventElapsedTime, give_elapsed(milliseconds, start, end), milliseconds, start,
                  end);
}

#if CUDA_VERSION >= 12080
CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    return TRACED(cuEventElapsedTime_v2, give_elapsed(milliseconds, start, end), milliseconds,
                  start, end);
}
#endif
