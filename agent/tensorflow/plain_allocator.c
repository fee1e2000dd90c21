/* Hooks TensorFlow's default allocator for the host. Its class is hidden, but it gets each block
 * from tsl::port. */
#include "agent/symbols.h"
#include "agent/tensorflow/bfc.h"
#include "agent/tensorflow/host_memory.h"
#include "agent/tensorflow/libraries.h"
#include "tape/rings.h"

#define GET_ALLOCATOR "_ZN10tensorflow12ProcessState15GetCPUAllocatorEi"
#define MALLOC "_ZN3tsl4port13AlignedMallocEmSt11align_val_t"
#define OLD_MALLOC "_ZN3tsl4port13AlignedMallocEmi"
#define FREE "_ZN3tsl4port11AlignedFreeEPv"
#define SIZED_FREE "_ZN3tsl4port16AlignedSizedFreeEPvmSt11align_val_t"
#define OLD_SIZED_FREE "_ZN3tsl4port16AlignedSizedFreeEPvmm"
/* From 2.22, the tensors of ops come from these. */
#define NEW "_ZN3tsl4port10AlignedNewEmSt11align_val_t"
#define DELETE "_ZN3tsl4port13AlignedDeleteEPvmSt11align_val_t"

typedef void *get_allocator_function(void *process_state, int numa_node);
typedef void *malloc_function(size_t bytes, size_t alignment);
typedef void *old_malloc_function(size_t bytes, int alignment);
typedef void free_function(void *address);
typedef void sized_free_function(void *address, size_t, size_t);

/* Until TensorFlow has chosen its allocator there are no tensors. If it chooses BFC, what else
 * comes from tsl::port is none either. */
static _Atomic bool has_chosen, uses_plain_blocks;

/* In some versions the old function calls the new one. */
static TAPE_THREAD_LOCAL bool is_in_old_malloc;

get_allocator_function tensorflow_get_allocator EXPORTED_AS(GET_ALLOCATOR);
void *tensorflow_get_allocator(void *process_state, int numa_node)
{
    FIND_ORIGINAL_METHOD(get_allocator_function, GET_ALLOCATOR, FRAMEWORK_LIBRARY, process_state);
    void *allocator = original(process_state, numa_node);
    if (!has_chosen) {
        uses_plain_blocks = !host_memory_uses_bfc();
        has_chosen = true;
    }
    return allocator;
}

/* What BFC takes for itself is no tensor. */
static void *note_block(void *address, size_t bytes)
{
    if (uses_plain_blocks && !bfc_is_at_work() && !is_in_old_malloc)
        host_memory_put_block(address, (int64_t)bytes);
    return address;
}

/* Before the block is free, since another thread may get its address at once. */
static void note_free(const void *address)
{
    if (uses_plain_blocks)
        host_memory_put_free(address);
}

malloc_function tensorflow_malloc EXPORTED_AS(MALLOC);
void *tensorflow_malloc(size_t bytes, size_t alignment)
{
    FIND_ORIGINAL(malloc_function, MALLOC, FRAMEWORK_LIBRARY);
    return note_block(original(bytes, alignment), bytes);
}

old_malloc_function tensorflow_old_malloc EXPORTED_AS(OLD_MALLOC);
void *tensorflow_old_malloc(size_t bytes, int alignment)
{
    FIND_ORIGINAL(old_malloc_function, OLD_MALLOC, FRAMEWORK_LIBRARY);
    is_in_old_malloc = true;
    void *address = original(bytes, alignment);
    is_in_old_malloc = false;
    return note_block(address, bytes);
}

free_function tensorflow_free EXPORTED_AS(FREE);
void tensorflow_free(void *address)
{
    FIND_ORIGINAL(free_function, FREE, FRAMEWORK_LIBRARY);
    note_free(address);
    original(address);
}

sized_free_function tensorflow_sized_free EXPORTED_AS(SIZED_FREE);
void tensorflow_sized_free(void *address, size_t bytes, size_t alignment)
{
    FIND_ORIGINAL(sized_free_function, SIZED_FREE, FRAMEWORK_LIBRARY);
    note_free(address);
    original(address, bytes, alignment);
}

sized_free_function tensorflow_old_sized_free EXPORTED_AS(OLD_SIZED_FREE);
void tensorflow_old_sized_free(void *address, size_t alignment, size_t bytes)
{
    FIND_ORIGINAL(sized_free_function, OLD_SIZED_FREE, FRAMEWORK_LIBRARY);
    note_free(address);
    original(address, alignment, bytes);
}

malloc_function tensorflow_new EXPORTED_AS(NEW);
void *tensorflow_new(size_t bytes, size_t alignment)
{
    FIND_ORIGINAL(malloc_function, NEW, FRAMEWORK_LIBRARY);
    return note_block(original(bytes, alignment), bytes);
}

sized_free_function tensorflow_delete EXPORTED_AS(DELETE);
void tensorflow_delete(void *address, size_t bytes, size_t alignment)
{
    FIND_ORIGINAL(sized_free_function, DELETE, FRAMEWORK_LIBRARY);
    note_free(address);
    original(address, bytes, alignment);
}
