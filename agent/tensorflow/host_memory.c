#include "agent/tensorflow/host_memory.h"

#include "agent/glances.h"
#include "agent/growing_sizes.h"
#include "agent/symbols.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/coverage.h"
#include "tape/rings.h"

#include <errno.h>

static _Atomic bool has_recorded, has_missed, uses_bfc;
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

static void put(enum tape_kind kind, const void *address, int64_t bytes)
{
    struct tape_block block = {TAPE_HOST_DEVICE,
                               (int64_t)(uintptr_t)address,
                               bytes,
                               -1,
                               -1,
                               atomic_fetch_add_explicit(&sequence, 1, memory_order_relaxed)};
    /* A free does not say its size, so all blocks count as of one. */
    bool is_growing = kind == TAPE_BLOCK && growing_sizes_note(bytes ? 1 : -1);
    glances_put_block(kind, &block,
                      kind != TAPE_BLOCK || is_growing || bytes >= SMALLEST_NOTABLE_BLOCK);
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

void host_memory_note_bfc(void)
{
    uses_bfc = true;
}

bool host_memory_uses_bfc(void)
{
    return uses_bfc;
}

/* BFC's requests are checked one by one, and its statistics must stay the job's own. */
static bool begin_trial(_Atomic bool *has_tried)
{
    if (*has_tried || uses_bfc || !tensorflow_records_memory() || atomic_exchange(has_tried, true))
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
        coverage_give_up(TAPE_UNSEEN_ON_HOST,
                         "TensorFlow's host memory is not recorded: in a forked process, or one "
                         "that also has PyTorch, recording starts too late to see all of it");
}

void host_memory_after_fork(void)
{
    has_missed = has_missed || has_recorded;
    has_recorded = false;
}
