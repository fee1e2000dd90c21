/* Probes of how tracing disturbs a program: by tying streams together, and by slowing calls. */
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"

#include <sys/param.h>

enum {
    /* More than the driver has hardware queues, so that some streams share one. */
    SIDE_STREAMS = 32,
    LONG_KERNEL_MS = 500,
    SIDE_WAIT_MS = 100,
    /* Few enough that no call waits for room in the launch queue. */
    CALLS_PER_BATCH = 200,
    BATCHES = 100
};

static CUevent new_event(void)
{
    CUevent event;
    CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    return event;
}

/* One stream records an event behind a long kernel. No other stream has a reason to wait. */
void probe_event_dependencies(void)
{
    CUstream sides[SIDE_STREAMS];
    gpu_start();
    CUstream busy = gpu_new_stream();
    CUevent event = new_event();
    for (int i = 0; i < SIDE_STREAMS; i++) {
        sides[i] = gpu_new_stream();
        gpu_spin(sides[i], 0);
        CUDA(cuEventRecord, event, sides[i]);
        CUDA(cuStreamSynchronize, sides[i]);
    }

    gpu_spin(busy, LONG_KERNEL_MS * NS_PER_MS);
    CUDA(cuEventRecord, event, busy);
    for (int i = 0; i < SIDE_STREAMS; i++)
        gpu_spin(sides[i], 0);
    sleep_ms(SIDE_WAIT_MS);
    int held_up = 0;
    for (int i = 0; i < SIDE_STREAMS; i++)
        held_up += CUDA_FUNCTION(cuStreamQuery)(sides[i]) == CUDA_ERROR_NOT_READY;
    fact("long_kernel_still_ran", CUDA_FUNCTION(cuStreamQuery)(busy) == CUDA_ERROR_NOT_READY);
    fact("streams", SIDE_STREAMS);
    fact("held_up", held_up);

    CUDA(cuStreamSynchronize, busy);
    client_flush();
    int event_records = 0;
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++)
        event_records += record->kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT;
    fact("event_records", event_records);
}

/* Host time per call. The fastest batch is the one that the machine disturbed least, but only the
 * mean has the cost of a large buffer, which few batches ask for. */
void probe_call_cost(void)
{
    gpu_start();
    CUstream stream = gpu_new_stream();
    CUevent event = new_event();
    __typeof__(&cuEventRecord) record_event = CUDA_FUNCTION(cuEventRecord);
    if (client_traces(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION))
        CUPTI(cuptiActivityPushExternalCorrelationId, CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 1);

    int64_t launch_ns = INT64_MAX, event_ns = INT64_MAX, all_launches_ns = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start = now_ns(CLOCK_MONOTONIC);
        for (int i = 0; i < CALLS_PER_BATCH; i++)
            gpu_spin(stream, 0);
        int64_t launched = now_ns(CLOCK_MONOTONIC);
        for (int i = 0; i < CALLS_PER_BATCH; i++)
            require_success(record_event(event, stream), "cuEventRecord");
        int64_t recorded = now_ns(CLOCK_MONOTONIC);
        launch_ns = MIN(launch_ns, launched - start);
        all_launches_ns += launched - start;
        event_ns = MIN(event_ns, recorded - launched);
        CUDA(cuStreamSynchronize, stream);
    }
    client_flush();
    fact("launch_ns", launch_ns / CALLS_PER_BATCH);
    fact("mean_launch_ns", all_launches_ns / BATCHES / CALLS_PER_BATCH);
    fact("event_record_ns", event_ns / CALLS_PER_BATCH);
    fact("records", records_totals().all);
}
