#include "agent/jax/pools.h"

#include "agent/gpu_ledgers.h"
#include "agent/jax/plugin.h"
#include "agent/nvml/poller.h"
#include "agent/settings.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <sys/param.h>

/* Words in the answer of PJRT_Device_MemoryStats. Each but the first has a flag after it. */
enum {
    BYTES_IN_USE = 0,
    PEAK_BYTES_IN_USE = 1,
    POOL_BYTES = 17,
};

static struct {
    const pjrt_device *_Atomic device;
    _Atomic int64_t allocated, reserved;
} last[MAX_GPUS];

static _Atomic int64_t peak_count;

static bool is_recorded(int gpu)
{
    return gpu >= 0 && gpu < MAX_GPUS && jax_is_recording() &&
           !settings_leave_out(TAPE_WITHOUT_MEMORY) && !gpu_belongs_to_pytorch(gpu);
}

struct pool pools_read(const pjrt_device *device)
{
    int gpu = device ? pjrt_get(PJRT_DEVICE_LOCAL_HARDWARE_ID, device).small : -1;
    struct pjrt_question stats;
    /* An allocator that takes each array straight from CUDA has no figures, and CUPTI sees it. */
    if (!is_recorded(gpu) || !pjrt_ask(PJRT_DEVICE_MEMORY_STATS, device, &stats) ||
        !stats.answer[PEAK_BYTES_IN_USE + 1].flag)
        return (struct pool){.gpu = -1};
    int64_t peak = stats.answer[PEAK_BYTES_IN_USE].integer;
    int64_t reserved = stats.answer[POOL_BYTES + 1].flag ? stats.answer[POOL_BYTES].integer : -1;
    if (last[gpu].device != device)
        last[gpu].device = device;
    return (struct pool){gpu, stats.answer[BYTES_IN_USE].integer, peak, reserved,
                         peak > jax_gpus[gpu].peak_allocated};
}

struct pool pools_read_again(int gpu)
{
    return pools_read(last[gpu].device);
}

struct pool pools_recall(int gpu)
{
    return (struct pool){is_recorded(gpu) ? gpu : -1, last[gpu].allocated,
                         jax_gpus[gpu].peak_allocated, last[gpu].reserved, false};
}

static void put_shape(int64_t bytes, const struct array_type *type)
{
    if (!type || bytes < TAPE_SMALLEST_SHAPED_BYTES || type->rank > TAPE_MAX_RANK)
        return;
    struct tape_new_tensor tensor = {false, type->element->dtype, (int64_t)type->rank, {0}};
    memcpy(tensor.sizes, type->sizes, sizeof(tensor.sizes));
    tape_put(TAPE_NEW_TENSOR, &tensor);
}

static void put(enum tape_kind kind, const struct pool *pool, int64_t key, int64_t bytes)
{
    struct gpu_ledger *ledger = &jax_gpus[pool->gpu];
    int64_t allocated = MIN(MAX(pool->allocated, 0), pool->peak);
    tape_put(kind, &(struct tape_block){pool->gpu, key, bytes, allocated, pool->reserved,
                                        ledger->sequence++});
    atomic_store_explicit(&last[pool->gpu].allocated, allocated, memory_order_relaxed);
    atomic_store_explicit(&last[pool->gpu].reserved, pool->reserved, memory_order_relaxed);
    if (allocated > ledger->peak_allocated)
        peak_count++;
    gpu_raise_peaks(ledger, allocated, pool->reserved);
}

int64_t pools_peak_count(void)
{
    return peak_count;
}

void pools_put_block(struct pool *pool, const void *key, int64_t bytes,
                     const struct array_type *type)
{
    pool->allocated += bytes;
    put_shape(bytes, type);
    put(TAPE_BLOCK, pool, (int64_t)(uintptr_t)key, bytes);
    pool->has_new_peak &= pool->allocated < pool->peak;
}

void pools_put_transient(struct pool *pool, int64_t bytes)
{
    /* What made the peak may not have gone yet, although no array has it. */
    if (!bytes && pool->has_new_peak)
        bytes = pool->peak -
                (pool->allocated < pool->peak ? pool->allocated : last[pool->gpu].allocated);
    if (bytes <= 0)
        return;
    struct pool highest = *pool;
    highest.allocated = pool->has_new_peak ? pool->peak : pool->allocated + bytes;
    put(TAPE_BLOCK, &highest, TAPE_TRANSIENT_ADDRESS, bytes);
    put(TAPE_BLOCK, pool, TAPE_TRANSIENT_ADDRESS, -bytes);
    pool->has_new_peak = false;
}

void pools_put_failure(const struct pool *pool, int64_t bytes, const struct array_type *type,
                       int64_t still_needed)
{
    put_shape(bytes, type);
    put(TAPE_OUT_OF_MEMORY, pool, still_needed, bytes);
    poller_note_failed_request();
}

void pools_settle(void)
{
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        struct pool pool = pools_read_again(gpu);
        if (pool.gpu >= 0)
            pools_put_transient(&pool, 0);
    }
}

/* Such as "4096 bytes" or "1.50GiB". strtod() would go by the job's locale. */
static int64_t parse_size(struct string_view text)
{
    enum {
        MOST_DIGITS = 16
    };
    double size = 0, scale = 1;
    bool is_fraction = false;
    size_t i = 0;
    for (; i < MIN(text.length, MOST_DIGITS) && strchr("0123456789.", text.text[i] ?: ' '); i++) {
        if (text.text[i] == '.') {
            is_fraction = true;
            continue;
        }
        size = size * 10 + (text.text[i] - '0');
        scale /= is_fraction ? 10 : 1;
    }
    const char *units = "KMGTP",
               *unit = i < text.length ? strchr(units, text.text[i] ?: ' ') : NULL;
    size *= scale * (double)(INT64_C(1) << (unit ? 10 * (unit - units + 1) : 0));
    return size < 0x1p50 ? (int64_t)size : INT64_C(1) << 49;
}

int64_t pools_failed_bytes(const pjrt_error *error)
{
    if (!error || pjrt_get(PJRT_ERROR_GET_CODE, error).small != PJRT_RESOURCE_EXHAUSTED)
        return 0;
    struct string_view message = pjrt_error_message(error);
    if (view_has(message, "host_bfc"))
        return 0;
    struct string_view size = view_after(message, "trying to allocate ");
    return parse_size(size.text ? size : view_after(message, "Failed to allocate request for "));
}
