/* The two functions in which every new tensor gets its block. A large tensor's shape is recorded,
 * and each call is passed on. The shape precedes the request, so a failed one has it too.
 *
 * An op's outputs would give the same, but PyTorch would then box them for every op. */
#include "agent/returned_objects.h"
#include "agent/settings.h"
#include "agent/symbols.h"
#include "host_timers/shape_sampling.h"
#include "tape/dtypes.h"
#include "tape/rings.h"

#include <string.h>

#define TENSOR_LIBRARY "libtorch_cpu.so"
#define EMPTY                                                                                      \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_"     \
    "10ScalarTypeE"
#define EMPTY_WITH_STD_OPTIONAL EMPTY "St8optionalINS1_12MemoryFormatEE"
#define EMPTY_WITH_C10_OPTIONAL EMPTY "NS1_8optionalINS1_12MemoryFormatEEE"
#define EMPTY_STRIDED                                                                              \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_"               \
    "14DispatchKeySetENS1_10ScalarTypeE"

/* The lowest bits of a c10::DispatchKeySet name its backend. */
enum {
    CPU_BACKEND = 1,
    CUDA_BACKEND = 2
};

static __attribute__((noinline)) void put_tensor(const int64_t *sizes, size_t rank,
                                                 uint64_t elements, uint64_t keys, int8_t type)
{
    if (elements * tape_dtype(type).bytes < TAPE_SMALLEST_SHAPED_BYTES || !tape_rings_are_open() ||
        settings_leave_out(TAPE_WITHOUT_MEMORY))
        return;
    struct tape_new_tensor tensor = {!(keys & CUDA_BACKEND), type, (int64_t)rank, {0}};
    memcpy(tensor.sizes, sizes, rank * sizeof(*sizes));
    tape_put(TAPE_NEW_TENSOR, &tensor);
}

/* Most tensors are too small in any type, and cost only this product. Sizes that overflow it are
 * refused by PyTorch, and give no block. */
static inline void note_tensor(const int64_t *sizes, size_t rank, uint64_t keys, int8_t type)
{
    enum {
        LARGEST_ELEMENT_BYTES = 16,
        BYTE_TYPE = 0 /* of workspaces, whose sizes say nothing of the job's shapes */
    };
    if (rank > TAPE_MAX_RANK || !(keys & (CPU_BACKEND | CUDA_BACKEND)))
        return;
    uint64_t elements = 1;
    for (size_t i = 0; i < rank; i++)
        elements *= sizes[i];
    if (type != BYTE_TYPE)
        shape_sampling_note_tensor(keys & CUDA_BACKEND, sizes, rank, elements);
    if (elements >= TAPE_SMALLEST_SHAPED_BYTES / LARGEST_ELEMENT_BYTES)
        put_tensor(sizes, rank, elements, keys, type);
}

typedef void *empty_function(void *result, const int64_t *sizes, size_t rank, void *allocator,
                             uint64_t keys, int8_t type, uint16_t memory_format);

#define DEFINE_EMPTY(name, symbol)                                                                 \
    EXPORT_RETURNING_OBJECT(empty_function, name, symbol);                                         \
    void *name(void *result, const int64_t *sizes, size_t rank, void *allocator, uint64_t keys,    \
               int8_t type, uint16_t memory_format)                                                \
    {                                                                                              \
        FIND_ORIGINAL(empty_function, symbol, TENSOR_LIBRARY);                                     \
        note_tensor(sizes, rank, keys, type);                                                      \
        return CALL_RETURNING_OBJECT(original, result, sizes, rank, allocator, keys, type,         \
                                     memory_format);                                               \
    }

DEFINE_EMPTY(pytorch_empty, EMPTY_WITH_STD_OPTIONAL)
DEFINE_EMPTY(pytorch_empty_old_abi, EMPTY_WITH_C10_OPTIONAL)

typedef void *empty_strided_function(void *result, const int64_t *sizes, size_t rank,
                                     const int64_t *strides, size_t stride_count, void *allocator,
                                     uint64_t keys, int8_t type);

EXPORT_RETURNING_OBJECT(empty_strided_function, pytorch_empty_strided, EMPTY_STRIDED);
void *pytorch_empty_strided(void *result, const int64_t *sizes, size_t rank, const int64_t *strides,
                            size_t stride_count, void *allocator, uint64_t keys, int8_t type)
{
    FIND_ORIGINAL(empty_strided_function, EMPTY_STRIDED, TENSOR_LIBRARY);
    note_tensor(sizes, rank, keys, type);
    return CALL_RETURNING_OBJECT(original, result, sizes, rank, strides, stride_count, allocator,
                                 keys, type);
}
