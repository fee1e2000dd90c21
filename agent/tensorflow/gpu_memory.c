#include "agent/tensorflow/gpu_memory.h"

#include "agent/glances.h"
#include "agent/gpu_ledgers.h"
#include "agent/nvml/poller.h"
#include "agent/tensorflow/adapter.h"
#include "tape/rings.h"

#include <stdatomic.h>

static struct {
    _Alignas(64) _Atomic int64_t allocated;
    _Atomic int64_t reserved;
} totals[MAX_GPUS];

void gpu_memory_put_block(int device, const void *address, int64_t bytes)
{
    struct gpu_ledger *gpu = &tensorflow_gpus[device];
    int64_t change = address ? bytes : 0;
    int64_t allocated = atomic_fetch_add(&totals[device].allocated, change) + change;
    int64_t reserved = totals[device].reserved;
    if (tensorflow_records_memory() && !gpu_belongs_to_pytorch(device))
        glances_put_plain_block(address ? TAPE_BLOCK : TAPE_OUT_OF_MEMORY,
                                &(struct tape_block){device, (int64_t)(uintptr_t)address, bytes,
                                                     allocated, reserved, gpu->sequence++});
    gpu_raise_peaks(gpu, allocated, reserved);
    if (!address)
        poller_note_failed_request();
}

void gpu_memory_reserve(int device, int64_t bytes)
{
    totals[device].reserved += bytes;
}
