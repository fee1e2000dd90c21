#include "cupti/kinds.h"

#include "cupti/layout.h"

#include <stdatomic.h>

#define KIND(name) CUPTI_ACTIVITY_KIND_##name
#define AT(field) ACTIVITY_OFFSET_##field

/* Switching kinds in mid-run has deadlocked and spoiled graph ids. So these are enabled once, and
 * are disabled only for a profiler that cannot work beside them. */
static const struct {
    CUpti_ActivityKind kind;
    bool is_required;
} recorded[] = {
    {KIND(DEVICE), false}, {KIND(CONCURRENT_KERNEL), true}, {KIND(MEMCPY), true},
    {KIND(MEMSET), true},  {KIND(MEMORY2), false},
};

static const struct kind known[] = {
    [KIND(CONCURRENT_KERNEL)] = {true,
                                 AT(kernel_correlation),
                                 {AT(kernel_start), AT(kernel_end), AT(kernel_completed),
                                  AT(kernel_queued), AT(kernel_submitted)}},
    [KIND(MEMCPY)] = {true, AT(copy_correlation), {AT(copy_start), AT(copy_end)}},
    [KIND(MEMCPY2)] = {true, AT(peer_correlation), {AT(peer_start), AT(peer_end)}},
    [KIND(MEMSET)] = {true, AT(memset_correlation), {AT(memset_start), AT(memset_end)}},
    [KIND(MEMORY2)] = {true, AT(memory_correlation), {AT(memory_time)}},
    [KIND(MEMORY_POOL)] = {true, 0, {AT(pool_time)}},
    [KIND(RUNTIME)] = {true, 0, {AT(call_start), AT(call_end)}},
    [KIND(DRIVER)] = {true, 0, {AT(call_start), AT(call_end)}},
    [KIND(INTERNAL_LAUNCH_API)] = {true, 0, {AT(call_start), AT(call_end)}},
    [KIND(SYNCHRONIZATION)] = {true, 0, {AT(sync_start), AT(sync_end)}},
    [KIND(CUDA_EVENT)] = {true, 0, {ACTIVITY_EVENT_TIME_OFFSET}},
    [KIND(OVERHEAD)] = {true, 0, {AT(overhead_start), AT(overhead_end)}},
    [KIND(MARKER)] = {true, 0, {AT(marker_time)}},
    [KIND(MARKER_DATA)] = {.is_shareable = true},
    [KIND(EXTERNAL_CORRELATION)] = {.is_shareable = true},
    [KIND(DEVICE)] = {.is_shareable = true},
    [KIND(CONTEXT)] = {.is_shareable = true},
    [KIND(STREAM)] = {.is_shareable = true},
    [KIND(NAME)] = {.is_shareable = true},
};

static _Atomic kind_set enabled;

const struct kind *kinds_describe(uint32_t kind)
{
    return &known[kind < COUNT_OF(known) ? kind : KIND(INVALID)];
}

/* Asking for copies brings those between GPUs too. */
static kind_set with_peer_copies(kind_set kinds)
{
    return kinds & kind_bit(KIND(MEMCPY)) ? kinds | kind_bit(KIND(MEMCPY2)) : kinds;
}

kind_set kinds_recorded(void)
{
    kind_set kinds = 0;
    for (size_t i = 0; i < COUNT_OF(recorded); i++)
        kinds |= kind_bit(recorded[i].kind);
    return with_peer_copies(kinds);
}

kind_set kinds_enabled(void)
{
    return with_peer_copies(enabled);
}

CUptiResult kinds_enable(void)
{
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        CUptiResult result = cupti.ActivityEnable(recorded[i].kind);
        if (result == CUPTI_SUCCESS)
            enabled |= kind_bit(recorded[i].kind);
        else if (recorded[i].is_required)
            return result;
    }
    return CUPTI_SUCCESS;
}

void kinds_disable(kind_set kept)
{
    kind_set unwanted = atomic_exchange(&enabled, 0) & ~kept;
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        if (unwanted & kind_bit(recorded[i].kind))
            cupti.ActivityDisable(recorded[i].kind);
    }
}
