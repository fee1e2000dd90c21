/* The runtime's streams, events and captures. Its handles are the driver's. */
#include "tests/simgpu/runtime/runtime.h"

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return TRACED(cudaStreamCreate, v3020, cuStreamCreate(stream, 0), stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return TRACED(cudaStreamCreateWithFlags, v5000, cuStreamCreate(stream, flags), stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    return TRACED(cudaStreamCreateWithPriority, v5050,
                  cuStreamCreateWithPriority(stream, flags, priority), stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return TRACED(cudaStreamDestroy, v5050, cuStreamDestroy(stream), stream);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    return TRACED(cudaStreamGetPriority, v5050, cuStreamGetPriority(stream, priority), stream,
                  priority);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
    return TRACED(cudaStreamGetFlags, v5050, cuStreamGetFlags(stream, flags), stream, flags);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return TRACED(cudaStreamQuery, v3020, cuStreamQuery(stream), stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return TRACED(cudaStreamSynchronize, v3020, cuStreamSynchronize(stream), stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return TRACED(cudaStreamWaitEvent, v3020, cuStreamWaitEvent(stream, event, flags), stream,
                  event, flags);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    return TRACED(cudaLaunchHostFunc, v10000, cuLaunchHostFunc(stream, function, data), stream,
                  function, data);
}

static int call_back_when_idle(cudaStream_t stream, cudaStreamCallback_t callback, void *data)
{
    TRY(cuStreamSynchronize(stream));
    callback(stream, cudaSuccess, data);
    return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags)
{
    return TRACED(cudaStreamAddCallback, v5000, call_back_when_idle(stream, callback, data), stream,
                  callback, data, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return TRACED(cudaEventCreate, v3020, cuEventCreate(event, 0), event);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return TRACED(cudaEventCreateWithFlags, v3020, cuEventCreate(event, flags), event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return TRACED_WITHOUT_CONTEXT(cudaEventDestroy, v3020, cuEventDestroy(event), event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return TRACED(cudaEventRecord, v3020, cuEventRecord(event, stream), event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return TRACED(cudaEventRecordWithFlags, v11010, cuEventRecordWithFlags(event, stream, flags),
                  event, stream, flags);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return TRACED_WITHOUT_CONTEXT(cudaEventQuery, v3020, cuEventQuery(event), event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return TRACED_WITHOUT_CONTEXT(cudaEventSynchronize, v3020, cuEventSynchronize(event), event);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
#if CUDART_VERSION < 13000
    return TRACED(cudaEventElapsedTime, v3020, cuEventElapsedTime(milliseconds, start, end),
                  milliseconds, start, end);
#else
    return TRACED(cudaEventElapsedTime, v12080, cuEventElapsedTime(milliseconds, start, end),
                  milliseconds, start, end);
#endif
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    return TRACED(cudaStreamBeginCapture, v10000,
                  cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode), stream, mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return TRACED(cudaStreamEndCapture, v10000, cuStreamEndCapture(stream, graph), stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    return TRACED(cudaStreamIsCapturing, v10000,
                  cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status), stream, status);
}

#if CUDART_VERSION < 13000
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                        unsigned long long *id, cudaGraph_t *graph,
                                        const cudaGraphNode_t **frontier, size_t *count)
{
    return TRACED(cudaStreamGetCaptureInfo_v2, v11030,
                  cuStreamGetCaptureInfo_v2(stream, (CUstreamCaptureStatus *)status,
                                            (cuuint64_t *)id, graph, frontier, count),
                  stream, status, id, graph, frontier, count);
}
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **frontier,
                                     const cudaGraphEdgeData **edges, size_t *count)
{
    return TRACED(cudaStreamGetCaptureInfo, v12030,
                  cuStreamGetCaptureInfo_v3(stream, (CUstreamCaptureStatus *)status,
                                            (cuuint64_t *)id, graph, frontier,
                                            (const CUgraphEdgeData **)edges, count),
                  stream, status, id, graph, frontier, edges, count);
}
#endif

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    return TRACED_WITHOUT_CONTEXT(cudaThreadExchangeStreamCaptureMode, v10010,
                                  cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode),
                                  mode);
}
