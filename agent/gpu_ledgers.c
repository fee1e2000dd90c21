#include "agent/gpu_ledgers.h"

#include "host_timers/selection.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <string.h>

struct gpu_ledger pytorch_gpus[MAX_GPUS], tensorflow_gpus[MAX_GPUS], jax_gpus[MAX_GPUS];

static _Atomic int64_t sum_of_peaks;

/* Returns by how much. */
static int64_t raise_to(_Atomic int64_t *peak, int64_t value)
{
    int64_t old = *peak;
    while (value > old && !atomic_compare_exchange_weak(peak, &old, value))
        continue;
    return value > old ? value - old : 0;
}

void gpu_raise_peaks(struct gpu_ledger *gpu, int64_t allocated, int64_t reserved)
{
    raise_to(&gpu->peak_reserved, reserved);
    if (allocated > gpu->peak_allocated) {
        gpu->peak_time = tape_now();
        int64_t rise = raise_to(&gpu->peak_allocated, allocated);
        selection_note_peak(atomic_fetch_add(&sum_of_peaks, rise) + rise);
    }
}

void gpu_note_pool_block(int64_t bytes)
{
    static _Atomic int64_t allocated, peak;
    int64_t now = atomic_fetch_add(&allocated, bytes) + bytes;
    if (now > peak)
        sum_of_peaks += raise_to(&peak, now);
}

int64_t gpu_sum_of_peaks(void)
{
    return sum_of_peaks;
}

bool gpu_read_peak(int64_t device, struct tape_peak *peak)
{
    if (device >= MAX_GPUS)
        return false;
    /* TensorFlow counts its blocks also while it is not recorded, and so comes last. */
    const struct gpu_ledger *gpu = gpu_belongs_to_pytorch(device) ? &pytorch_gpus[device]
                                   : jax_gpus[device].sequence    ? &jax_gpus[device]
                                                                  : &tensorflow_gpus[device];
    *peak = (struct tape_peak){device, gpu->peak_allocated, gpu->peak_reserved, gpu->peak_time};
    return true;
}

void gpu_ledgers_after_fork(void)
{
    memset(pytorch_gpus, 0, sizeof(pytorch_gpus));
    memset(tensorflow_gpus, 0, sizeof(tensorflow_gpus));
    memset(jax_gpus, 0, sizeof(jax_gpus));
}
