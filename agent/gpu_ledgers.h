/* What the agent itself counts of each framework's blocks on each GPU: their order, and the peaks
 * that the writer restates in case records were lost. */
#pragma once

#include "tape/records.h"

enum {
    MAX_GPUS = 128
};

struct gpu_ledger {
    _Alignas(64) _Atomic int64_t sequence; /* of the next record */
    _Atomic int64_t peak_allocated, peak_reserved, peak_time;
};

extern struct gpu_ledger pytorch_gpus[MAX_GPUS], tensorflow_gpus[MAX_GPUS], jax_gpus[MAX_GPUS];

/* After the block's record, so that a restated peak never comes ahead of it. */
void gpu_raise_peaks(struct gpu_ledger *gpu, int64_t allocated, int64_t reserved);

/* A device has one set of totals, and those of two frameworks would take turns in it. */
static inline bool gpu_belongs_to_pytorch(int64_t device)
{
    return pytorch_gpus[device].peak_allocated;
}

/* Returns false past the last possible device. Safe on any thread. */
bool gpu_read_peak(int64_t device, struct tape_peak *peak);

/* For the pools of steptape.h, which have one peak together. */
void gpu_note_pool_block(int64_t bytes);

/* Over all GPUs, frameworks and pools, of the allocated bytes. */
int64_t gpu_sum_of_peaks(void);

void gpu_ledgers_after_fork(void);
