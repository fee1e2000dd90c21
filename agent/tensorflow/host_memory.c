/* The plain allocator's class is hidden, but it gets each block from tsl::port. */
#include "agent/tensorflow/host_memory.h"

#include "agent/symbols.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/bfc.h"
#include "agent/tensorflow/coverage.h"
#include "agent/tensorflow/libraries.h"
#include "tape/rings.h"

#include <errno.h>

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
static _Atomic bool has_recorded, has_missed;
static _Atomic int64_t sequence;

enum {
    TYPE_UINT8 = 4, /* TF_DataType */
    TRIAL_BYTES = 192
};

/* The tensor with which this thread tries the allocator. It stays off the tape. */
static TAPE_THREAD_LOCAL struct trial {
    const void *block;
    int saved_errno;
    bool is_under_way, saw_free;
} trial;

/* In some versions the old function calls the new one. */
static TAPE_THREAD_LOCAL bool is_in_old_malloc;

static void put(enum tape_kind kind, const void *address, int64_t bytes)
{
    tape_put(kind,
             &(struct tape_block){TAPE_HOST_DEVICE, (int64_t)(uintptr_t)address, bytes, -1, -1,
                                  atomic_fetch_add_explicit(&sequence, 1, memory_order_relaxed)});
}

void host_memory_put_block(const void *address, int64_t bytes)
{
    if (trial.is_under_way && bytes >= TRIAL_BYTES)
        trial.block = address;
    if (trial.is_under_way || has_missed || coverage_lacks(TAPE_UNSEEN_ON_HOST) || bytes <= 0)
        return;
    if (!tensorflow_records_memory()) {
        has_missed = true;
        return;
    }
    if (!has_recorded)
        has_recorded = true;
    put(address ? TAPE_BLOCK : TAPE_OUT_OF_MEMORY, address, bytes);
}

void host_memory_put_free(const void *address)
{
    if (trial.is_under_way)
        trial.saw_free |= address && address == trial.block;
    else if (address && has_recorded)
        put(TAPE_BLOCK, address, 0);
}

/* BFC's requests are checked one by one, and its statistics must stay the job's own. */
static bool begin_trial(_Atomic bool *has_tried)
{
    if (*has_tried || bfc_serves_cpu() || !tensorflow_records_memory() ||
        atomic_exchange(has_tried, true))
        return false;
    trial = (struct trial){.saved_errno = errno, .is_under_way = true};
    return true;
}

static void end_trial(const struct tensorflow_api *tf, void *tensor)
{
    if (tensor)
        tf->TF_DeleteTensor(tensor);
    trial.is_under_way = false;
    if (!trial.saw_free)
        coverage_give_up(TAPE_UNSEEN_ON_HOST,
                         "TensorFlow's host memory is not recorded: its allocator is unknown");
    errno = trial.saved_errno;
}

void host_memory_check_raw_blocks(const struct tensorflow_api *tf)
{
    static _Atomic bool has_tried;
    if (begin_trial(&has_tried))
        end_trial(tf, tf->TF_AllocateTensor(TYPE_UINT8, &(int64_t){TRIAL_BYTES}, 1, TRIAL_BYTES));
}

void host_memory_check_tensors(const struct tensorflow_api *tf, const void *op)
{
    static _Atomic bool has_tried;
    if (!begin_trial(&has_tried))
        return;
    /* It is experimental, so steps do not depend on it as they do on the rest of the API. */
    void *(*allocate)(void *context, int type, const int64_t *sizes, int rank, void *status) =
        symbols_find("TFE_AllocateHostTensor", tf->TFE_OpGetContext);
    void *status = tf->TF_NewStatus();
    end_trial(tf, allocate ? allocate(tf->TFE_OpGetContext(op, status), TYPE_UINT8,
                                      &(int64_t){TRIAL_BYTES}, 1, status)
                           : NULL);
    tf->TF_DeleteStatus(status);
}

void host_memory_warn_if_missed(void)
{
    if (has_missed)
        coverage_give_up(
            TAPE_UNSEEN_ON_HOST,
            "TensorFlow's host memory is not recorded: beside PyTorch or after a fork, "
            "recording starts only with training");
}

void host_memory_after_fork(void)
{
    has_missed = has_missed || has_recorded;
    has_recorded = false;
}

get_allocator_function tensorflow_get_allocator EXPORTED_AS(GET_ALLOCATOR);
void *tensorflow_get_allocator(void *process_state, int numa_node)
{
    FIND_ORIGINAL_METHOD(get_allocator_function, GET_ALLOCATOR, FRAMEWORK_LIBRARY, process_state);
    void *allocator = original(process_state, numa_node);
    if (!has_chosen) {
        uses_plain_blocks = !bfc_serves_cpu();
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
