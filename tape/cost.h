/* An estimate of what recording costs the job.
 *
 * Most of it is the framework's and CUPTI's dispatch, which no hook can time from within. So it
 * goes by the event. docs/benchmarks.md has the measurements that these come from.
 * Work whose length depends on the job, such as reading its modules, is timed instead. */
#pragma once

#include "tape/records.h"

/* On the GPU, timing a kernel, copy or memset lengthens the gap after it by this much. */
#define TAPE_DEVICE_COST_NS 300

/* On the job's own threads. */
static inline int64_t tape_cost_ns(const struct tape_record *record)
{
    switch (record->kind) {
    case TAPE_SPAN_BEGIN:
        return record->span_begin.kind <= TAPE_SPAN_LABEL ? 700 : 100;
    case TAPE_CONTEXT:
        return 1200;
    case TAPE_CALL_BEGIN:
        /* CUPTI makes a record for each launch, copy and memset. */
        return record->call.kind >= TAPE_CALL_LAUNCH && record->call.kind <= TAPE_CALL_MEMSET
                   ? 4000
                   : 1200;
    case TAPE_BLOCK:
    case TAPE_TENSOR:
        return 200;
    case TAPE_COLLECTOR:
        return 600;
    case TAPE_OPERAND:
        return 100;
    case TAPE_POOL_BLOCK:
    case TAPE_NEW_TENSOR:
        return 50;
    default:
        return 0;
    }
}
