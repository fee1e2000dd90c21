#include "agent/jax/arrays.h"

#include "agent/gpu_ledgers.h"
#include "agent/jax/handles.h"
#include "agent/jax/plugin.h"
#include "agent/jax/saves.h"
#include "agent/jax/spans.h"
#include "tape/names.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <errno.h>

enum {
    /* Freeing a smaller array does not ask the allocator for its total. */
    SMALLEST_COUNTED_FREE = 1 << 20
};

#define FAILED_ARRAY UINT64_MAX

/* An array's value is its bytes times MAX_GPUS, plus its GPU. */
static struct handles live = {.bits = 19};

struct buffer_arguments {
    struct pjrt_header header;
    pjrt_buffer *buffer;
};

struct from_host_arguments {
    struct pjrt_header header;
    void *client;
    const void *data;
    int element;
    const int64_t *sizes;
    size_t rank;
    const int64_t *strides;
    size_t stride_count;
    int semantics;
    pjrt_device *device;
    void *memory, *layout;
    pjrt_event *done_with_data;
    pjrt_buffer *result;
};

struct uninitialized_arguments {
    struct pjrt_header header;
    void *client;
    const int64_t *sizes;
    size_t rank;
    int element;
    void *layout;
    pjrt_device *device;
    void *memory;
    pjrt_buffer *result;
};

struct copy_arguments {
    struct pjrt_header header;
    pjrt_buffer *buffer;
    void *destination; /* a device, or a memory */
    pjrt_buffer *result;
};

void arrays_add(struct pool *pool, const pjrt_buffer *array, const struct array_type *type)
{
    int64_t bytes = array_type_bytes(type);
    if (bytes && handles_put(&live, (uintptr_t)array, (uint64_t)bytes * MAX_GPUS + pool->gpu)) {
        pools_put_block(pool, array, bytes, type);
        return;
    }
    pool->allocated += bytes;
    if (bytes)
        tape_count_loss("arrays_over_limit", 1);
}

struct array_type arrays_type_of(const pjrt_buffer *array)
{
    struct pjrt_question sizes;
    pjrt_ask(PJRT_BUFFER_DIMENSIONS, array, &sizes);
    return array_type_of_pjrt(pjrt_get(PJRT_BUFFER_ELEMENT_TYPE, array).small,
                              sizes.answer[0].pointer, sizes.answer[1].count);
}

bool arrays_has(const pjrt_buffer *array)
{
    return handles_get(&live, (uintptr_t)array);
}

bool arrays_donate(const pjrt_buffer *argument, const pjrt_buffer *output)
{
    uint64_t value = handles_get(&live, (uintptr_t)argument);
    if (!value || value == FAILED_ARRAY || !handles_put(&live, (uintptr_t)output, value))
        return false;
    handles_take(&live, (uintptr_t)argument);
    tape_put(TAPE_DONATION, &(struct tape_donation){(int64_t)(value % MAX_GPUS), (intptr_t)argument,
                                                    (intptr_t)output});
    return true;
}

void arrays_put_argument(const pjrt_buffer *array, tape_name holder, bool trains)
{
    uint64_t value = handles_get(&live, (uintptr_t)array);
    if (value && value != FAILED_ARRAY)
        tape_put(TAPE_ARGUMENT, &(struct tape_argument){(int64_t)(value % MAX_GPUS),
                                                        (intptr_t)array, holder, trains});
}

void arrays_add_failed(const pjrt_buffer *array)
{
    handles_put(&live, (uintptr_t)array, FAILED_ARRAY);
}

bool arrays_has_failed(const pjrt_buffer *array)
{
    return handles_get(&live, (uintptr_t)array) == FAILED_ARRAY;
}

/* The record comes first, because another thread may get the handle as soon as it is destroyed. */
static pjrt_error *release(enum pjrt_slot slot, struct buffer_arguments *arguments)
{
    uint64_t value = handles_take(&live, (uintptr_t)arguments->buffer);
    if (value && value != FAILED_ARRAY) {
        int gpu = (int)(value % MAX_GPUS);
        int64_t bytes = (int64_t)(value / MAX_GPUS);
        struct pool pool = pools_recall(gpu);
        if (pool.gpu >= 0 && bytes >= SMALLEST_COUNTED_FREE)
            pool = pools_read_again(gpu);
        if (pool.gpu >= 0) {
            pools_put_transient(&pool, 0);
            pools_put_block(&pool, arguments->buffer, -bytes, NULL);
        }
    }
    return pjrt_call(slot, arguments);
}

static pjrt_error *destroy_buffer(void *arguments)
{
    return release(PJRT_BUFFER_DESTROY, arguments);
}

static pjrt_error *delete_buffer(void *arguments)
{
    return release(PJRT_BUFFER_DELETE, arguments);
}

/* NULL for memory on the host, as for offloaded arrays. */
static const pjrt_device *device_of(const void *memory)
{
    struct pjrt_question devices;
    if (!view_is(pjrt_get_text(PJRT_MEMORY_KIND, memory), "device") ||
        !pjrt_ask(PJRT_MEMORY_ADDRESSABLE_BY_DEVICES, memory, &devices) || !devices.answer[1].count)
        return NULL;
    return *(pjrt_device *const *)devices.answer[0].pointer;
}

/* Calls a function that makes one array on `device`, which may be NULL. */
static pjrt_error *make(enum pjrt_slot slot, void *arguments, const pjrt_device *device,
                        struct array_type type, pjrt_buffer *const *result)
{
    spans_enter_hook(arguments);
    tape_name name = tape_intern_again(TAPE_JAX_PUTS);
    int64_t span = spans_begin_node(name, name);
    pjrt_error *error = pjrt_call(slot, arguments);
    int saved_errno = errno;
    struct pool pool = pools_read(device);
    int64_t bytes = array_type_bytes(&type);
    if (pool.gpu >= 0 && !error) {
        pool.allocated -= bytes;
        arrays_add(&pool, *result, &type);
        pools_put_transient(&pool, 0);
    } else if (pool.gpu >= 0 && pools_failed_bytes(error)) {
        pools_put_failure(&pool, bytes, &type, 0);
    }
    spans_end(span);
    spans_leave_hook(arguments);
    errno = saved_errno;
    return error;
}

static pjrt_error *buffer_from_host(void *given)
{
    struct from_host_arguments *arguments = given;
    if (!jax_is_recording())
        return pjrt_call(PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER, given);
    return make(PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER, given,
                arguments->memory ? device_of(arguments->memory) : arguments->device,
                array_type_of_pjrt(arguments->element, arguments->sizes, arguments->rank),
                &arguments->result);
}

static pjrt_error *create_uninitialized(void *given)
{
    struct uninitialized_arguments *arguments = given;
    if (!jax_is_recording())
        return pjrt_call(PJRT_CLIENT_CREATE_UNINITIALIZED_BUFFER, given);
    return make(PJRT_CLIENT_CREATE_UNINITIALIZED_BUFFER, given,
                arguments->memory ? device_of(arguments->memory) : arguments->device,
                array_type_of_pjrt(arguments->element, arguments->sizes, arguments->rank),
                &arguments->result);
}

static pjrt_error *copy(enum pjrt_slot slot, struct copy_arguments *arguments)
{
    if (!jax_is_recording() || arrays_has_failed(arguments->buffer))
        return pjrt_call(slot, arguments);
    const pjrt_device *device = slot == PJRT_BUFFER_COPY_TO_MEMORY
                                    ? device_of(arguments->destination)
                                    : arguments->destination;
    struct array_type type = arrays_type_of(arguments->buffer);
    if (!device)
        saves_note_download(arguments->buffer, type);
    return make(slot, arguments, device, type, &arguments->result);
}

static pjrt_error *copy_to_device(void *arguments)
{
    return copy(PJRT_BUFFER_COPY_TO_DEVICE, arguments);
}

static pjrt_error *copy_to_memory(void *arguments)
{
    return copy(PJRT_BUFFER_COPY_TO_MEMORY, arguments);
}

void arrays_hook(struct pjrt_api *api)
{
    api->slots[PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER] = buffer_from_host;
    api->slots[PJRT_CLIENT_CREATE_UNINITIALIZED_BUFFER] = create_uninitialized;
    api->slots[PJRT_BUFFER_COPY_TO_DEVICE] = copy_to_device;
    api->slots[PJRT_BUFFER_COPY_TO_MEMORY] = copy_to_memory;
    api->slots[PJRT_BUFFER_DELETE] = delete_buffer;
    api->slots[PJRT_BUFFER_DESTROY] = destroy_buffer;
}
