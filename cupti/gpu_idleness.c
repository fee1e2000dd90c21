#include "cupti/gpu_idleness.h"

#include <stdatomic.h>

enum {
    /* Kernels that were queued in good time still start 1 to 2 us apart. */
    LONGEST_QUEUED_GAP_NS = 3000
};

/* Two threads that deliver at once may lose an update, which only blurs the sums. Work that comes
 * out of order makes the GPUs look more idle than they were, which is the safe side. */
static struct {
    _Alignas(64) _Atomic int64_t last_end;
    _Atomic int64_t covered_ns, idle_ns;
} sums;

static void add(_Atomic int64_t *sum, int64_t ns)
{
    atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + ns,
                          memory_order_relaxed);
}

void gpu_idleness_add_work(int64_t start, int64_t end)
{
    int64_t last_end = atomic_load_explicit(&sums.last_end, memory_order_relaxed);
    if (end <= last_end)
        return;
    last_end = last_end ? last_end : start;
    atomic_store_explicit(&sums.last_end, end, memory_order_relaxed);
    add(&sums.covered_ns, end - last_end);
    if (start - last_end > LONGEST_QUEUED_GAP_NS)
        add(&sums.idle_ns, start - last_end);
}

struct gpu_idleness gpu_idleness_read(void)
{
    return (struct gpu_idleness){sums.covered_ns, sums.idle_ns};
}
