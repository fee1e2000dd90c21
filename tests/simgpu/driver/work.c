#include "tests/simgpu/driver/work.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/ledger.h"

static bool on_device(const struct place *place)
{
    return place->kind != CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE &&
           place->kind != CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

CUpti_ActivityMemcpyKind work_copy_kind(const struct work *work)
{
    if (!on_device(&work->source))
        return on_device(&work->target) ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                                        : CUPTI_ACTIVITY_MEMCPY_KIND_HTOH;
    if (!on_device(&work->target))
        return CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    return work->source.device == work->target.device ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                                      : CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
}

void work_report(const struct work *work)
{
    ledger_work(work);
    record_work(work, call_is_followed());
}

void simgpu_replay_work(const struct work *work)
{
    ledger_work(work);
    record_work(work, true);
}

void memory_change_report(const struct memory_change *change)
{
    ledger_memory(change);
    record_memory(change);
}
