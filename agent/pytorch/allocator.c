/* The reports that PyTorch's allocators make to its profiler. Each is recorded, then passed on.
 * The CUDA allocator reports under its per-device lock, so these hooks take no lock themselves. */
#include "agent/glances.h"
#include "agent/gpu_ledgers.h"
#include "agent/growing_sizes.h"
#include "agent/libraries.h"
#include "agent/nvml/poller.h"
#include "agent/pytorch/adapter.h"
#include "agent/pytorch/block_choice.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/labels.h"
#include "agent/pytorch/survey.h"
#include "agent/settings.h"
#include "agent/symbols.h"
#include "host_timers/selection.h"
#include "tape/rings.h"

#include <stdatomic.h>

#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_OUT_OF_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define PROFILING_ENABLED "_ZN3c1022memoryProfilingEnabledEv"

typedef void report_usage_function(void *, int64_t, size_t, size_t, struct device);
typedef void report_out_of_memory_function(int64_t, size_t, size_t, struct device);
typedef bool profiling_enabled_function(void);

static struct originals usage_originals, out_of_memory_originals, enabled_originals;
static _Atomic bool hides_host_blocks;
static _Atomic int64_t host_sequence;

void pytorch_prepare_allocator(void)
{
    static const char *const reporters[] = {C10_LIBRARY, "libc10_cuda.so"};
    for (size_t i = 0; i < sizeof(reporters) / sizeof(*reporters); i++) {
        const void *address = libraries_address_in(reporters[i]);
        symbols_prepare(&usage_originals, REPORT_USAGE, address);
        symbols_prepare(&out_of_memory_originals, REPORT_OUT_OF_MEMORY, address);
        symbols_prepare(&enabled_originals, PROFILING_ENABLED, address);
    }
}

void pytorch_hide_host_blocks(bool hide)
{
    hides_host_blocks = hide;
}

/* PyTorch counts host blocks under a mutex that another thread may have held at the fork. */
static bool records_host_memory(void)
{
    return !pytorch_is_forked() && !hides_host_blocks && !settings_leave_out(TAPE_WITHOUT_MEMORY);
}

static void put_block(enum tape_kind kind, struct tape_block block, struct device device,
                      bool is_notable)
{
    if (device.type == CUDA_DEVICE && device.index >= 0) {
        struct gpu_ledger *gpu = &pytorch_gpus[device.index];
        block.device = (uint8_t)device.index;
        /* The allocator's lock spares us an atomic addition. */
        block.sequence = atomic_load_explicit(&gpu->sequence, memory_order_relaxed);
        atomic_store_explicit(&gpu->sequence, block.sequence + 1, memory_order_relaxed);
        glances_put_block(kind, &block, is_notable);
        if (kind == TAPE_BLOCK)
            gpu_raise_peaks(gpu, block.allocated, block.reserved);
    } else if (device.type == CPU_DEVICE && records_host_memory()) {
        /* Its totals leave out shared memory, so the reducer adds the blocks up itself. */
        block.device = TAPE_HOST_DEVICE;
        block.allocated = block.reserved = -1;
        block.sequence = atomic_fetch_add_explicit(&host_sequence, 1, memory_order_relaxed);
        glances_put_block(kind, &block, is_notable);
    }
}

static bool is_recording(void)
{
    return tape_rings_are_open() && !settings_leave_out(TAPE_WITHOUT_MEMORY);
}

static int index_of(struct device device)
{
    return device.type == CUDA_DEVICE && device.index >= 0 ? device.index : TAPE_HOST_DEVICE;
}

static void record_block(struct tape_block block, struct tensor_storage storage)
{
    bool has_ops = selection_wants_ops(),
         is_large = !has_ops && block_is_worth_a_stack(index_of(storage.device), &block);
    if (has_ops && block.bytes > 0)
        context_update(NULL);
    put_block(TAPE_BLOCK, block, storage.device, growing_sizes_note(block.bytes) || is_large);
    labels_forget(storage);
    if ((is_large || (has_ops && block.bytes > 0)) && context_was_unsharding())
        labels_put(storage, TAPE_ROLE_UNSHARDED_PARAMETER, 0);
    if (is_large)
        survey_note_large_block();
}

report_usage_function pytorch_report_usage EXPORTED_AS(REPORT_USAGE);
void pytorch_report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                          struct device device)
{
    struct tape_block block = {.address = (int64_t)(uintptr_t)address,
                               .bytes = bytes,
                               .allocated = (int64_t)allocated,
                               .reserved = (int64_t)reserved};
    if (is_recording())
        record_block(block, (struct tensor_storage){address, device});
    FIND_ORIGINAL_IN(&usage_originals, report_usage_function, REPORT_USAGE, C10_LIBRARY, NULL);
    if (original)
        original(address, bytes, allocated, reserved, device);
}

report_out_of_memory_function pytorch_report_out_of_memory EXPORTED_AS(REPORT_OUT_OF_MEMORY);
void pytorch_report_out_of_memory(int64_t bytes, size_t allocated, size_t reserved,
                                  struct device device)
{
    struct tape_block block = {
        .bytes = bytes, .allocated = (int64_t)allocated, .reserved = (int64_t)reserved};
    if (is_recording()) {
        context_update(NULL);
        put_block(TAPE_OUT_OF_MEMORY, block, device, true);
        poller_note_failed_request();
        survey_want(SURVEY_ALL_TENSORS);
    }
    FIND_ORIGINAL_IN(&out_of_memory_originals, report_out_of_memory_function, REPORT_OUT_OF_MEMORY,
                     C10_LIBRARY, NULL);
    if (original)
        original(bytes, allocated, reserved, device);
}

/* The host allocator reports only while this is true. */
profiling_enabled_function pytorch_profiling_enabled EXPORTED_AS(PROFILING_ENABLED);
bool pytorch_profiling_enabled(void)
{
    if (records_host_memory() && tape_rings_are_open())
        return true;
    FIND_ORIGINAL_IN(&enabled_originals, profiling_enabled_function, PROFILING_ENABLED, C10_LIBRARY,
                     NULL);
    return original && original();
}
