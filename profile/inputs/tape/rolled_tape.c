#include "profile/inputs/tape/rolled_tape.h"

#include "profile/model/step_rows.h"

/* Returns the bytes of blocks from before the tape's start: 0 if the allocator reports its
 * totals. */
static int64_t unseen_bytes(const struct profile *rest, const struct profile *whole,
                            const struct step *step, int64_t device, int64_t level)
{
    const struct step *same = step ? profile_find_step(whole, step->number) : NULL;
    if (!same)
        return 0;
    struct step_device seen = profile_step_device(rest, step, device);
    struct step_device all = profile_step_device(whole, same, device);
    return level == LEVEL_DRIVER ? MAX(all.peak_driver, 0) - MAX(seen.peak_driver, 0)
                                 : MAX(all.peak_allocated, 0) - MAX(seen.peak_allocated, 0);
}

static void reconcile_detail(const struct profile *rest, const struct profile *whole,
                             struct detail *detail)
{
    const struct step *step = &rest->steps[detail->header.row];
    array_for_each (holding, detail->holdings) {
        if (holding->node == NONE)
            holding->bytes += unseen_bytes(rest, whole, step, holding->device, holding->level);
    }
    array_for_each (block, detail->blocks)
        block->allocated += unseen_bytes(rest, whole, step, block->device, block->level);

    const struct step *same = profile_find_step(whole, step->number);
    detail->header.lacks_ranges = same && same->host_ns != step->host_ns;
}

static void reconcile_snapshot(const struct profile *rest, const struct profile *whole,
                               struct snapshot *snapshot)
{
    const struct step *step = profile_step_at(rest, snapshot->time);
    snapshot->allocated += unseen_bytes(rest, whole, step, snapshot->device, snapshot->level);
    int64_t driver = unseen_bytes(rest, whole, step, snapshot->device, LEVEL_DRIVER);
    if (driver)
        snapshot->driver = MAX(snapshot->driver, 0) + driver;
}

void rolled_tape_reconcile(struct profile *rest, const struct profile *whole)
{
    array_for_each (detail, rest->kept) {
        if (detail->header.row != NONE)
            reconcile_detail(rest, whole, detail);
    }
    array_for_each (snapshot, rest->snapshots) {
        if (snapshot->purpose == SNAPSHOT_ASKED)
            reconcile_snapshot(rest, whole, snapshot);
    }
    array_for_each (memory, rest->memory) {
        const struct memory *all = profile_find_memory(whole, memory->device, memory->level);
        if (all) {
            memory->peak_allocated = all->peak_allocated;
            memory->peak_reserved = all->peak_reserved;
            memory->peak_time = all->peak_time;
        }
    }
}
