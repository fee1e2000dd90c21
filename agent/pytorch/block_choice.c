#include "agent/pytorch/block_choice.h"

#include "agent/glances.h"
#include "agent/gpu_ledgers.h"

#include <stdlib.h>

enum {
    LARGEST_WORKSPACE = 32 << 20, /* cuBLAS's, from Hopper on */
    MOST_EVENTS_WHILE_LIVE = 3,
    FEWEST_USES = 16,
    REMEMBERED = 4,
};

/* The latest large blocks of each GPU. */
static struct large_blocks {
    struct large_block {
        int64_t address, bytes;
        int64_t given_at; /* by the GPU's sequence of records */
        int64_t uses;     /* in a row, after each of which it was given straight back */
    } all[REMEMBERED];
    unsigned next;
} gpus[MAX_GPUS];

static bool is_workspace(struct large_blocks *large, const struct tape_block *block, int64_t now)
{
    struct large_block *same = large->all, *end = same + REMEMBERED;
    while (same < end && same->address != block->address)
        same++;
    if (block->bytes < 0) {
        if (same < end)
            same->uses = now - same->given_at <= MOST_EVENTS_WHILE_LIVE ? same->uses + 1 : 0;
        return false;
    }
    int64_t uses = same < end && same->bytes == block->bytes ? same->uses : 0;
    same = same < end ? same : &large->all[large->next++ % REMEMBERED];
    *same = (struct large_block){block->address, block->bytes, now, uses};
    return uses >= FEWEST_USES && block->bytes <= LARGEST_WORKSPACE;
}

bool block_is_worth_a_stack(int device, const struct tape_block *block)
{
    if (device == TAPE_HOST_DEVICE)
        return block->bytes >= SMALLEST_NOTABLE_BLOCK;
    const struct gpu_ledger *gpu = &pytorch_gpus[device];
    bool is_large = llabs(block->bytes) >= SMALLEST_NOTABLE_BLOCK &&
                    !is_workspace(&gpus[device], block, gpu->sequence);
    return block->bytes > 0 && (is_large || block->allocated > gpu->peak_allocated);
}
