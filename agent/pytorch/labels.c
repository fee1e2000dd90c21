#include "agent/pytorch/labels.h"

#include "agent/addresses.h"
#include "tape/rings.h"

#include <stdatomic.h>

enum {
    BUCKET_BITS = 14,
    BUCKET_SIZE = 8,
    /* A label is an address, this flag and a role. */
    HAS_MODULE = 8,
    ADDRESS_SHIFT = 4,
};

static _Alignas(64) _Atomic uint64_t labels[1 << BUCKET_BITS][BUCKET_SIZE];
/* How many slots of a bucket have ever been used. Being small, this spares most allocations a
 * cache miss. */
static _Atomic uint8_t used[1 << BUCKET_BITS];
/* An allocator that reports nothing would leave stale labels, so none are kept for its devices. */
static _Atomic bool is_reported[CUDA_DEVICE + 1];

static size_t bucket_of(const void *address)
{
    return hash_address((uintptr_t)address, BUCKET_BITS);
}

static _Atomic uint64_t *find(const void *address)
{
    size_t bucket = bucket_of(address);
    for (size_t i = 0, count = used[bucket]; i < count; i++) {
        if (labels[bucket][i] >> ADDRESS_SHIFT == (uintptr_t)address)
            return &labels[bucket][i];
    }
    return NULL;
}

static void remember(const void *address, uint64_t label)
{
    size_t bucket = bucket_of(address);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        uint8_t count = i;
        atomic_compare_exchange_strong(&used[bucket], &count, i + 1);
        uint64_t free_slot = 0;
        if (atomic_compare_exchange_strong(&labels[bucket][i], &free_slot, label))
            return;
    }
}

static bool is_recorded(struct tensor_storage block)
{
    return block.data && (block.device.type == CPU_DEVICE ||
                          (block.device.type == CUDA_DEVICE && block.device.index >= 0));
}

void labels_put(struct tensor_storage block, enum tape_role role, int64_t module)
{
    if (!is_recorded(block))
        return;
    uint64_t label = (uintptr_t)block.data << ADDRESS_SHIFT | role | (module ? HAS_MODULE : 0);
    _Atomic uint64_t *known = find(block.data);
    if (known) {
        uint64_t same_without_module = label & ~(uint64_t)HAS_MODULE;
        if (!module || !atomic_compare_exchange_strong(known, &same_without_module, label))
            return;
    } else if (is_reported[block.device.type]) {
        remember(block.data, label);
    }
    int64_t device = block.device.type == CPU_DEVICE ? TAPE_HOST_DEVICE : block.device.index;
    tape_put(TAPE_TENSOR,
             &(struct tape_tensor){device, (int64_t)(uintptr_t)block.data, role, module});
}

bool labels_has(struct tensor_storage block)
{
    return !is_recorded(block) || find(block.data);
}

enum tape_role labels_role_at(const void *address)
{
    _Atomic uint64_t *known = find(address);
    return known ? *known % HAS_MODULE : 0;
}

void labels_forget(struct tensor_storage block)
{
    if (!is_recorded(block))
        return;
    if (!atomic_load_explicit(&is_reported[block.device.type], memory_order_relaxed))
        is_reported[block.device.type] = true;
    _Atomic uint64_t *known = find(block.data);
    if (known)
        atomic_store_explicit(known, 0, memory_order_relaxed);
}

void labels_forget_all(void)
{
    for (size_t bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) {
        for (size_t i = 0; i < used[bucket]; i++)
            labels[bucket][i] = 0;
    }
}
