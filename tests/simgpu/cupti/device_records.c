/*
 * Records of kernels, copies and memsets, and the quirks that spoil them. The structures are
 * CUPTI 12.1's: later releases only add to their ends.
 */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/layout.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/settings.h"

enum {
    OVERLAP_NS = 500,
    EARLY_NS = 50000,
    FUTURE_RECORD_EVERY = 16
};

/* The members that all the device records have. */
#define COMMON_MEMBERS(work)                                                                       \
    .start = (work)->start_ns, .end = (work)->end_ns, .deviceId = (work)->device,                  \
    .contextId = (work)->context_id, .streamId = (work)->stream_id,                                \
    .correlationId = (work)->correlation, .graphId = (work)->graph_id

static bool spoils(enum quirk quirk, bool strikes, uint32_t kind, const struct work *work)
{
    if (strikes)
        ledger_quirk(quirk_catalog[quirk].name, layout_name(kind), work->correlation);
    return strikes;
}

static bool spoils_by_chance(enum quirk quirk, uint32_t kind, const struct work *work)
{
    return spoils(quirk, quirk_strikes(quirk), kind, work);
}

static void move_start(struct work *work, int64_t start_ns)
{
    work->end_ns += start_ns - work->start_ns;
    work->start_ns = start_ns;
}

/* At most one quirk spoils a record's times. Only the first two change its duration. */
static void spoil_times(uint32_t kind, struct work *work)
{
    size_t pool = (size_t)quirk_value(QUIRK_POOL_EXHAUSTION);
    bool exhausted = pool && buffers_undelivered_device_records() >= pool;
    if (spoils(QUIRK_POOL_EXHAUSTION, exhausted, kind, work) ||
        spoils_by_chance(QUIRK_ZERO_TIMES, kind, work)) {
        work->start_ns = work->end_ns = CUPTI_TIMESTAMP_UNKNOWN;
    } else if (spoils_by_chance(QUIRK_REVERSED_TIMES, kind, work)) {
        int64_t start_ns = work->start_ns;
        work->start_ns = work->end_ns;
        work->end_ns = start_ns;
    } else if (work->stream_free_ns && spoils_by_chance(QUIRK_OVERLAPPING_TIMES, kind, work)) {
        move_start(work, work->stream_free_ns - OVERLAP_NS);
    } else if (spoils_by_chance(QUIRK_EARLY_TIMES, kind, work)) {
        move_start(work, work->launch_ns - EARLY_NS);
    }
}

static void append_kernel(CUpti_ActivityKind kind, const struct work *work, int64_t complete_ns)
{
    static _Atomic int64_t grids;
    CUpti_ActivityKernel9 record = {
        .kind = kind,
        COMMON_MEMBERS(work),
        .graphNodeId = work->node_id,
        .name = spoils_by_chance(QUIRK_NULL_NAMES, kind, work) ? NULL : work->name,
        .registersPerThread = REGISTERS_PER_THREAD,
        .gridId = ++grids,
        .gridX = work->grid[0],
        .gridY = work->grid[1],
        .gridZ = work->grid[2],
        .blockX = work->block[0],
        .blockY = work->block[1],
        .blockZ = work->block[2],
        .dynamicSharedMemory = work->shared_bytes};
    buffers_append(&record, sizeof(record), complete_ns, work->correlation);
}

#define COPY_MEMBERS(work)                                                                         \
    COMMON_MEMBERS(work), .graphNodeId = (work)->node_id, .bytes = (work)->bytes,                  \
                          .copyKind = work_copy_kind(work), .srcKind = (work)->source.kind,        \
                          .dstKind = (work)->target.kind,                                          \
                          .flags = (work)->async ? CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC : 0

static void append_copy(const struct work *work, int64_t complete_ns)
{
    struct {
        CUpti_ActivityMemcpy5 base;
        uint64_t copy_count; /* From CUPTI 12.8. */
    } record = {{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                 COPY_MEMBERS(work),
                 .runtimeCorrelationId = work->runtime_correlation},
                1};
    buffers_append(&record, sizeof(record), complete_ns, work->correlation);
}

static void append_peer_copy(const struct work *work, int64_t complete_ns)
{
    CUpti_ActivityMemcpyPtoP4 record = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                        COPY_MEMBERS(work),
                                        .srcDeviceId = work->source.device,
                                        .srcContextId = work->source.context_id,
                                        .dstDeviceId = work->target.device,
                                        .dstContextId = work->target.context_id};
    buffers_append(&record, sizeof(record), complete_ns, work->correlation);
}

static void append_memset(const struct work *work, int64_t complete_ns)
{
    CUpti_ActivityMemset4 record = {.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                    COMMON_MEMBERS(work),
                                    .graphNodeId = work->node_id,
                                    .bytes = work->bytes,
                                    .value = work->value,
                                    .memoryKind = work->target.kind,
                                    .flags = work->async ? CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC : 0};
    buffers_append(&record, sizeof(record), complete_ns, work->correlation);
}

static void append_from_the_future(void)
{
    static _Atomic unsigned records;
    if (cupti_release()->number != RELEASE_FUTURE || records++ % FUTURE_RECORD_EVERY)
        return;
    uint64_t record[MAX_RECORD_BYTES / sizeof(uint64_t)];
    memset(record, 0xa5, sizeof(record));
    memcpy(record, &(uint32_t){KIND_FROM_THE_FUTURE}, sizeof(uint32_t));
    ledger_quirk("future", layout_name(KIND_FROM_THE_FUTURE), 0);
    buffers_append(record, sizeof(record), 0, 0);
}

/* INVALID if the client has not asked for it. Asking for copies brings peer copies too. */
static CUpti_ActivityKind wanted_kind(const struct work *work)
{
    CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_MEMSET;
    if (work->kind == WORK_KERNEL)
        kind = activity_wants(CUPTI_ACTIVITY_KIND_KERNEL) ? CUPTI_ACTIVITY_KIND_KERNEL
                                                          : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    if (work->kind == WORK_MEMCPY)
        kind = work_copy_kind(work) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? CUPTI_ACTIVITY_KIND_MEMCPY2
                                                                       : CUPTI_ACTIVITY_KIND_MEMCPY;
    bool wanted = activity_wants(kind) ||
                  (work->kind == WORK_MEMCPY && activity_wants(CUPTI_ACTIVITY_KIND_MEMCPY));
    bool replaced = work->graph_id && activity_wants(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    return wanted && !replaced ? kind : CUPTI_ACTIVITY_KIND_INVALID;
}

void record_work(const struct work *work, bool identified)
{
    CUpti_ActivityKind kind = wanted_kind(work);
    if (kind == CUPTI_ACTIVITY_KIND_INVALID ||
        (work->kind == WORK_KERNEL && spoils_by_chance(QUIRK_LOST_KERNELS, kind, work)))
        return;
    if (spoils_by_chance(QUIRK_DROPS, kind, work)) {
        buffers_count_drop();
        return;
    }
    int64_t complete_ns = MAX(work->end_ns, 1) + quirk_value(QUIRK_LATE_RECORDS) * NS_PER_MS;
    struct work shown = *work;
    spoil_times(kind, &shown);
    if (!identified)
        shown.correlation = shown.runtime_correlation = CUPTI_CORRELATION_ID_UNKNOWN;

    if (work->kind == WORK_KERNEL)
        append_kernel(kind, &shown, complete_ns);
    else if (work->kind == WORK_MEMSET)
        append_memset(&shown, complete_ns);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        append_peer_copy(&shown, complete_ns);
    else
        append_copy(&shown, complete_ns);
    append_from_the_future();
}

void record_graph_launch(const struct work *whole)
{
    if (!activity_wants(CUPTI_ACTIVITY_KIND_GRAPH_TRACE))
        return;
    CUpti_ActivityGraphTrace record = {.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
                                       COMMON_MEMBERS(whole)};
    if (!call_is_followed())
        record.correlationId = CUPTI_CORRELATION_ID_UNKNOWN;
    buffers_append(&record, sizeof(record), whole->end_ns, whole->correlation);
}
