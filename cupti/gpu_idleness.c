#include "cupti/gpu_idleness.h"

#include <stdatomic.h>

enum {
    /* Kernels that were queued in good time still start about this far apart. */
    QUEUED_GAP_NS = 2000,
    STREAM_SLOTS = 31,
};

/* Two threads that deliver at once may lose an update, which only blurs the sums. */
static struct {
    _Alignas(64) _Atomic int64_t first_start;
    _Atomic int64_t last_end, most_busy_ns;
    _Alignas(64) _Atomic int64_t busy_ns[STREAM_SLOTS];
} sums;

static void raise_to(_Atomic int64_t *highest, int64_t value)
{
    if (value > atomic_load_explicit(highest, memory_order_relaxed))
        atomic_store_explicit(highest, value, memory_order_relaxed);
}

void gpu_idleness_add_work(int64_t device, int64_t stream, int64_t start, int64_t end)
{
    if (!atomic_load_explicit(&sums.first_start, memory_order_relaxed))
        sums.first_start = start;
    _Atomic int64_t *own = &sums.busy_ns[(uint64_t)(stream + 4 * device) % STREAM_SLOTS];
    int64_t busy_ns = atomic_load_explicit(own, memory_order_relaxed) + end - start + QUEUED_GAP_NS;
    atomic_store_explicit(own, busy_ns, memory_order_relaxed);
    raise_to(&sums.most_busy_ns, busy_ns);
    raise_to(&sums.last_end, end);
}

struct gpu_idleness gpu_idleness_read(void)
{
    int64_t last_end = sums.last_end, covered_ns = last_end ? last_end - sums.first_start : 0;
    return (struct gpu_idleness){covered_ns, covered_ns - sums.most_busy_ns};
}
