#include "agent/tensorflow/gpu_memory.h"

#include "agent/pytorch/adapter.h"
#include "agent/tensorflow/adapter.h"
#include "tape/rings.h"

#include <stdatomic.h>

static struct gpu {
    _Alignas(64) _Atomic int64_t sequence;
    _Atomic int64_t allocated, reserved;
    _Atomic int64_t peak_allocated, peak_reserved, peak_time;
} gpus[GPU_MEMORY_MAX_DEVICES];

static void raise_peak(_Atomic int64_t *peak, int64_t value)
{
    int64_t old = *peak;
    while (value > old && !atomic_compare_exchange_weak(peak, &old, value))
        continue;
}

/* A device has one set of totals, and those of two frameworks would take turns in it. */
static bool belongs_to_pytorch(int device)
{
    struct tape_peak peak;
    return pytorch_read_peak(device, &peak) && peak.allocated;
}

void gpu_memory_put_block(int device, const void *address, int64_t bytes)
{
    struct gpu *gpu = &gpus[device];
    int64_t change = address ? bytes : 0;
    int64_t allocated = atomic_fetch_add(&gpu->allocated, change) + change;
    int64_t reserved = gpu->reserved;
    if (tensorflow_records_memory() && !belongs_to_pytorch(device))
        tape_put(address ? TAPE_BLOCK : TAPE_OUT_OF_MEMORY,
                 &(struct tape_block){device, (int64_t)(uintptr_t)address, bytes, allocated,
                                      reserved, gpu->sequence++});
    /* After the block's record, so that a restated peak never comes ahead of it. */
    raise_peak(&gpu->peak_reserved, reserved);
    if (allocated > gpu->peak_allocated)
        gpu->peak_time = tape_now();
    raise_peak(&gpu->peak_allocated, allocated);
}

void gpu_memory_reserve(int device, int64_t bytes)
{
    gpus[device].reserved += bytes;
}

void tensorflow_read_peak(int64_t device, struct tape_peak *peak)
{
    if (device >= GPU_MEMORY_MAX_DEVICES || !gpus[device].sequence || belongs_to_pytorch(device))
        return;
    const struct gpu *gpu = &gpus[device];
    *peak = (struct tape_peak){device, gpu->peak_allocated, gpu->peak_reserved, gpu->peak_time};
}
