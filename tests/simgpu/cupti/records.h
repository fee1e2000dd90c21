/* Turns what happens in the model into activity records, for the kinds that are enabled. */
#pragma once

#include "tests/simgpu/common/bridge.h"
#include "tests/simgpu/driver/work.h"

struct event_mark {
    uint32_t id;      /* The event's, which a later event may have again. */
    uint64_t sync_id; /* Its latest recording's, which is unique. */
};

/* device_records.c. `identified`: the record may show its correlation id. */
void record_work(const struct work *work, bool identified);
void record_graph_launch(const struct work *whole);

/* host_records.c. Each `start_ns` is the model's time, and the end is now. */
void record_call(const struct api_call *call, uint64_t end, int result);
void record_memory(const struct memory_change *change);
void record_pool(CUpti_ActivityMemoryPoolOperationType operation, int device,
                 const struct pool_state *pool, size_t keep_bytes);
void record_event(CUstream stream, const struct event_mark *event);
void record_wait(CUpti_ActivitySynchronizationType type, CUcontext context, CUstream stream,
                 const struct event_mark *event, int64_t start_ns);
void record_overhead(CUpti_ActivityOverheadKind kind, int64_t start_ns);
void record_context(CUcontext context);
void record_devices(void); /* Nothing until the driver has started. */

/* external.c */
void record_external_ids(uint32_t correlation);
