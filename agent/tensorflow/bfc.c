/* Blocks are recorded from the functions that find and free a chunk, which run under the
 * allocator's own lock. So they are in its order, their sizes are the changes in its statistics,
 * and a request that is retried is seen once. Any change that we did not see makes us give the
 * allocator up. */
#include "agent/tensorflow/bfc.h"

#include "agent/gpu_ledgers.h"
#include "agent/readable.h"
#include "agent/settings.h"
#include "agent/symbols.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/coverage.h"
#include "agent/tensorflow/cxx.h"
#include "agent/tensorflow/gpu_memory.h"
#include "agent/tensorflow/host_memory.h"
#include "agent/tensorflow/libraries.h"
#include "tape/rings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define BFC "_ZN3tsl12BFCAllocator"
#define CONSTRUCTOR_ARGUMENTS                                                                      \
    "ESt10unique_ptrINS_12SubAllocatorESt14default_deleteIS2_EEm"                                  \
    "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS0_7OptionsE"
#define CONSTRUCT BFC "C1" CONSTRUCTOR_ARGUMENTS
#define CONSTRUCT_BASE BFC "C2" CONSTRUCTOR_ARGUMENTS
#define DESTROY BFC "D1Ev"
#define DESTROY_BASE BFC "D2Ev"
#define ALLOCATE BFC "11AllocateRawEmmRKNS_20AllocationAttributesE"
#define DEALLOCATE BFC "13DeallocateRawEPv"
#define FIND_CHUNK BFC "12FindChunkPtrEimmm"
/* From 2.22, FindChunkPtr only tries these two, and is inlined in places. */
#define FIND_TAGGED_CHUNK BFC "18FindTaggedChunkPtrEimmmmNS_13AllocationEndE"
#define FIND_CHUNK_IN_GAP BFC "24FindChunkPtrInCentralGapEmmmmNS_13AllocationEndE"
#define MARK_FREE BFC "8MarkFreeEm"
#define MEMORY_TYPE "_ZNK3tsl12BFCAllocator13GetMemoryTypeEv"
#define ADD_REGION "_ZN3tsl12SubAllocator10VisitAllocEPvim"
#define REMOVE_REGION "_ZN3tsl12SubAllocator9VisitFreeEPvim"

#define CPU_ALLOCATOR_NAME "bfc_cpu_allocator_for_gpu"

typedef void construct_function(void *bfc, void *source, size_t limit,
                                const struct cxx_string *name, const void *options);
typedef void destroy_function(void *bfc);
typedef void *allocate_function(void *bfc, size_t alignment, size_t bytes, const void *attributes);
typedef void deallocate_function(void *bfc, void *address);
typedef void *find_chunk_function(void *bfc, int bin, size_t rounded, size_t bytes, uint64_t freed);
typedef void *find_tagged_chunk_function(void *bfc, int bin, size_t rounded, size_t bytes,
                                         size_t alignment, uint64_t freed, int end);
typedef void *find_chunk_in_gap_function(void *bfc, size_t rounded, size_t bytes, size_t alignment,
                                         uint64_t freed, int end);
typedef void mark_free_function(void *bfc, size_t chunk);
typedef void region_function(void *source, void *address, int device, size_t bytes);

enum {
    MAX_POOLS = 256,
    MEMORY_OF_DEVICE = 1, /* tsl::AllocatorMemoryType */
    DEVICE_NOT_KNOWN = -2,
};

/* BFCAllocator's last members, as a new one has them. */
struct statistics {
    int64_t next_block_id; /* 1 */
    int64_t blocks, bytes_in_use, peak_bytes, largest_block, limit;
};

/* What we know of one allocator. Its lock guards `bytes_in_use` and changes to `device`. */
static struct pool {
    const void *_Atomic bfc;
    const struct statistics *_Atomic statistics; /* NULL if it is not followed */
    int64_t bytes_in_use;
    _Atomic int device;
    _Atomic bool is_destroyed;
} pools[MAX_POOLS];
static _Atomic int pool_count;

/* Of the hooks that run under an allocator's lock. */
static struct {
    struct originals find_chunk, find_tagged_chunk, find_chunk_in_gap, mark_free;
    struct originals add_region, remove_region;
} locked;

/* The request that this thread is in. */
static TAPE_THREAD_LOCAL struct request {
    struct pool *pool;
    const void *freed;
    bool is_under_way, was_seen;
} request;

bool bfc_is_at_work(void)
{
    return request.is_under_way;
}

static bool serves_gpu(void)
{
    for (int i = 0; i < pool_count && i < MAX_POOLS; i++) {
        if (pools[i].bfc && !pools[i].is_destroyed && pools[i].device != TAPE_HOST_DEVICE)
            return true;
    }
    return false;
}

/* Each tensor is then a block of the driver's pool, which CUPTI reports. Memory that is taken ahead
 * would look like one huge tensor. */
static bool uses_drivers_pool(void)
{
    const char *allocator = getenv("TF_GPU_ALLOCATOR");
    return allocator && strcmp(allocator, "cuda_malloc_async") == 0 &&
           !getenv("TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC");
}

void bfc_check_gpu_allocator(void)
{
    static _Atomic bool has_checked;
    if (has_checked || atomic_exchange(&has_checked, true) || serves_gpu())
        return;
    if (uses_drivers_pool())
        coverage_give_up(TAPE_UNSEEN_WITHOUT_CUPTI, NULL);
    else
        coverage_give_up(TAPE_UNSEEN_ON_GPUS,
                         "TensorFlow's memory is not recorded: its GPU allocator is unknown");
}

static struct pool *pool_of(const void *bfc)
{
    for (int i = 0; i < pool_count && i < MAX_POOLS; i++) {
        if (pools[i].bfc == bfc)
            return &pools[i];
    }
    return NULL;
}

/* `pool` may be NULL. */
static void give_up(struct pool *pool)
{
    if (pool)
        pool->statistics = NULL;
    coverage_give_up(
        pool && pool->device == TAPE_HOST_DEVICE ? TAPE_UNSEEN_ON_HOST
                                                 : TAPE_UNSEEN_ON_HOST | TAPE_UNSEEN_ON_GPUS,
        "TensorFlow's memory is not recorded: this version's BFC allocator is unknown");
}

static const struct statistics *find_statistics(const int64_t *bfc, size_t limit)
{
    const struct statistics expected = {.next_block_id = 1, .limit = (int64_t)limit};
    for (size_t at = 0, words = readable_words(bfc); at + sizeof(expected) / sizeof(*bfc) <= words;
         at++) {
        if (memcmp(bfc + at, &expected, sizeof(expected)) == 0)
            return (const struct statistics *)(bfc + at);
    }
    return NULL;
}

static void add_pool(void *bfc, size_t limit, const struct cxx_string *name, const void *library)
{
    /* Now, so that no hook needs the loader while it holds the allocator's lock. */
    symbols_prepare(&locked.find_chunk, FIND_CHUNK, library);
    symbols_prepare(&locked.find_tagged_chunk, FIND_TAGGED_CHUNK, library);
    symbols_prepare(&locked.find_chunk_in_gap, FIND_CHUNK_IN_GAP, library);
    symbols_prepare(&locked.mark_free, MARK_FREE, library);
    symbols_prepare(&locked.add_region, ADD_REGION, library);
    symbols_prepare(&locked.remove_region, REMOVE_REGION, library);
    int (*memory_type)(const void *) = symbols_find(MEMORY_TYPE, library);
    if (view_is((struct string_view){name->length, name->text}, CPU_ALLOCATOR_NAME))
        host_memory_note_bfc();

    struct pool *pool = pool_of(bfc);
    int index = pool ? (int)(pool - pools) : pool_count++;
    if (index >= MAX_POOLS || !memory_type) {
        give_up(NULL);
        return;
    }
    pool = &pools[index];
    pool->bytes_in_use = 0;
    pool->device = memory_type(bfc) == MEMORY_OF_DEVICE ? DEVICE_NOT_KNOWN : TAPE_HOST_DEVICE;
    pool->statistics = symbols_find(DEALLOCATE, library) ? find_statistics(bfc, limit) : NULL;
    pool->is_destroyed = false;
    pool->bfc = bfc;
    /* Otherwise its first request shows whether we can follow it. */
    if (!symbols_find(ALLOCATE, library))
        give_up(pool);
}

static void note_new(void *bfc, size_t limit, const struct cxx_string *name, const void *library)
{
    int saved_errno = errno;
    if (!settings.is_passive)
        add_pool(bfc, limit, name, library);
    errno = saved_errno;
}

construct_function tensorflow_bfc_construct EXPORTED_AS(CONSTRUCT);
void tensorflow_bfc_construct(void *bfc, void *source, size_t limit, const struct cxx_string *name,
                              const void *options)
{
    FIND_ORIGINAL(construct_function, CONSTRUCT, FRAMEWORK_LIBRARY);
    original(bfc, source, limit, name, options);
    note_new(bfc, limit, name, original);
}

construct_function tensorflow_bfc_construct_base EXPORTED_AS(CONSTRUCT_BASE);
void tensorflow_bfc_construct_base(void *bfc, void *source, size_t limit,
                                   const struct cxx_string *name, const void *options)
{
    FIND_ORIGINAL(construct_function, CONSTRUCT_BASE, FRAMEWORK_LIBRARY);
    original(bfc, source, limit, name, options);
    note_new(bfc, limit, name, original);
}

static void destroy(destroy_function *original, void *bfc)
{
    /* As a request, so that the regions which it gives back are no longer reserved. */
    struct request outer = request;
    request = (struct request){pool_of(bfc), .is_under_way = true};
    if (request.pool) {
        request.pool->statistics = NULL;
        request.pool->is_destroyed = true;
    }
    original(bfc);
    request = outer;
}

destroy_function tensorflow_bfc_destroy EXPORTED_AS(DESTROY);
void tensorflow_bfc_destroy(void *bfc)
{
    FIND_ORIGINAL_METHOD(destroy_function, DESTROY, FRAMEWORK_LIBRARY, bfc);
    destroy(original, bfc);
}

destroy_function tensorflow_bfc_destroy_base EXPORTED_AS(DESTROY_BASE);
void tensorflow_bfc_destroy_base(void *bfc)
{
    FIND_ORIGINAL_METHOD(destroy_function, DESTROY_BASE, FRAMEWORK_LIBRARY, bfc);
    destroy(original, bfc);
}

static void put_block(const struct pool *pool, const void *address, int64_t bytes)
{
    if (pool->device >= 0)
        gpu_memory_put_block(pool->device, address, bytes);
    else if (pool->device == TAPE_HOST_DEVICE && bytes > 0)
        host_memory_put_block(address, bytes);
    else if (pool->device == TAPE_HOST_DEVICE)
        host_memory_put_free(address);
}

/* Before each change: all earlier ones must have been seen, and this one must be for a request. */
static void check_in_step(const void *bfc)
{
    struct pool *pool = request.pool && request.pool->bfc == bfc ? request.pool : pool_of(bfc);
    const struct statistics *statistics = pool ? pool->statistics : NULL;
    if (!statistics || pool != request.pool || statistics->bytes_in_use != pool->bytes_in_use)
        give_up(pool);
}

/* The change in use must be at least `least`, or for a free at most that. */
static void see_change(const void *address, int64_t least)
{
    struct pool *pool = request.pool;
    const struct statistics *statistics = pool ? pool->statistics : NULL;
    if (!statistics || pool->device == DEVICE_NOT_KNOWN)
        return;
    int64_t change = statistics->bytes_in_use - pool->bytes_in_use;
    pool->bytes_in_use += change;
    request.was_seen = least > 0 ? change >= least : change <= least;
    if (request.was_seen)
        put_block(pool, address, change);
}

static void *see_chunk(void *address, size_t rounded)
{
    if (address)
        see_change(address, (int64_t)rounded);
    return address;
}

/* A build may have inlined the functions in which a block is seen. */
static void end_request(struct request outer, bool expects_block)
{
    if (expects_block && !request.was_seen)
        give_up(request.pool);
    request = outer;
}

allocate_function tensorflow_bfc_allocate EXPORTED_AS(ALLOCATE);
void *tensorflow_bfc_allocate(void *bfc, size_t alignment, size_t bytes, const void *attributes)
{
    FIND_ORIGINAL_METHOD(allocate_function, ALLOCATE, FRAMEWORK_LIBRARY, bfc);
    struct request outer = request;
    request = (struct request){pool_of(bfc), .is_under_way = true};
    void *address = original(bfc, alignment, bytes, attributes);
    if (!address && (int64_t)bytes > 0 && request.pool && request.pool->statistics)
        put_block(request.pool, NULL, (int64_t)bytes);
    end_request(outer, address);
    return address;
}

deallocate_function tensorflow_bfc_deallocate EXPORTED_AS(DEALLOCATE);
void tensorflow_bfc_deallocate(void *bfc, void *address)
{
    FIND_ORIGINAL_METHOD(deallocate_function, DEALLOCATE, FRAMEWORK_LIBRARY, bfc);
    struct request outer = request;
    request = (struct request){pool_of(bfc), .freed = address, .is_under_way = true};
    original(bfc, address);
    end_request(outer, address);
}

find_chunk_function tensorflow_bfc_find_chunk EXPORTED_AS(FIND_CHUNK);
void *tensorflow_bfc_find_chunk(void *bfc, int bin, size_t rounded, size_t bytes, uint64_t freed)
{
    FIND_ORIGINAL_IN(&locked.find_chunk, find_chunk_function, FIND_CHUNK, FRAMEWORK_LIBRARY, NULL);
    check_in_step(bfc);
    return see_chunk(original(bfc, bin, rounded, bytes, freed), rounded);
}

find_tagged_chunk_function tensorflow_bfc_find_tagged_chunk EXPORTED_AS(FIND_TAGGED_CHUNK);
void *tensorflow_bfc_find_tagged_chunk(void *bfc, int bin, size_t rounded, size_t bytes,
                                       size_t alignment, uint64_t freed, int end)
{
    FIND_ORIGINAL_IN(&locked.find_tagged_chunk, find_tagged_chunk_function, FIND_TAGGED_CHUNK,
                     FRAMEWORK_LIBRARY, NULL);
    check_in_step(bfc);
    return see_chunk(original(bfc, bin, rounded, bytes, alignment, freed, end), rounded);
}

find_chunk_in_gap_function tensorflow_bfc_find_chunk_in_gap EXPORTED_AS(FIND_CHUNK_IN_GAP);
void *tensorflow_bfc_find_chunk_in_gap(void *bfc, size_t rounded, size_t bytes, size_t alignment,
                                       uint64_t freed, int end)
{
    FIND_ORIGINAL_IN(&locked.find_chunk_in_gap, find_chunk_in_gap_function, FIND_CHUNK_IN_GAP,
                     FRAMEWORK_LIBRARY, NULL);
    check_in_step(bfc);
    return see_chunk(original(bfc, rounded, bytes, alignment, freed, end), rounded);
}

mark_free_function tensorflow_bfc_mark_free EXPORTED_AS(MARK_FREE);
void tensorflow_bfc_mark_free(void *bfc, size_t chunk)
{
    FIND_ORIGINAL_IN(&locked.mark_free, mark_free_function, MARK_FREE, FRAMEWORK_LIBRARY, NULL);
    check_in_step(bfc);
    original(bfc, chunk);
    see_change(request.freed, -1);
}

/* This is CUDA's number for the device. The one in the allocator's name is TensorFlow's, which
 * differs with virtual devices or a list of visible ones. */
static void see_region(const void *address, int device, int64_t bytes)
{
    struct pool *pool = request.pool;
    if (!pool || pool->device == TAPE_HOST_DEVICE || device < 0 || device >= MAX_GPUS)
        return;
    pool->device = device;
    if (address)
        gpu_memory_reserve(device, bytes);
}

region_function tensorflow_add_region EXPORTED_AS(ADD_REGION);
void tensorflow_add_region(void *source, void *address, int device, size_t bytes)
{
    FIND_ORIGINAL_IN(&locked.add_region, region_function, ADD_REGION, FRAMEWORK_LIBRARY, NULL);
    see_region(address, device, (int64_t)bytes);
    original(source, address, device, bytes);
}

region_function tensorflow_remove_region EXPORTED_AS(REMOVE_REGION);
void tensorflow_remove_region(void *source, void *address, int device, size_t bytes)
{
    FIND_ORIGINAL_IN(&locked.remove_region, region_function, REMOVE_REGION, FRAMEWORK_LIBRARY,
                     NULL);
    see_region(address, device, -(int64_t)bytes);
    original(source, address, device, bytes);
}
