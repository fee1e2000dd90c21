#include "agent/jax/saves.h"

#include "agent/addresses.h"
#include "agent/jax/arrays.h"
#include "agent/jax/handles.h"
#include "agent/jax/spans.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
    /* One alone may be logged, or be a batch of the same shape. */
    FEWEST_SAVED_ARRAYS = 2
};

static struct handles state_types = {.bits = 11};

/* Since the last call that trained. An array has a part on each GPU, so only one GPU counts. */
static const pjrt_device *_Atomic counted_device;
static _Atomic int64_t downloads;

static uintptr_t key_of(const struct array_type *type)
{
    uintptr_t key = (uintptr_t)type->element;
    for (size_t i = 0; i < MIN(type->rank, TAPE_MAX_RANK); i++)
        key = key * HASH_MULTIPLIER + (uintptr_t)type->sizes[i];
    return key;
}

void saves_learn_state(const struct executable *executable)
{
    for (size_t i = 0; i < executable->output_count; i++) {
        if (executable->outputs[i].is_state)
            handles_put(&state_types, key_of(&executable->outputs[i].type), true);
    }
}

void saves_note_training(void)
{
    downloads = 0;
    counted_device = NULL;
}

static bool is_on_counted_device(const pjrt_buffer *array)
{
    const pjrt_device *device = pjrt_get(PJRT_BUFFER_DEVICE, array).pointer, *counted = NULL;
    return atomic_compare_exchange_strong(&counted_device, &counted, device) || counted == device;
}

void saves_note_download(const pjrt_buffer *array)
{
    if (downloads >= FEWEST_SAVED_ARRAYS)
        return;
    struct array_type type = arrays_type_of(array);
    if (!handles_get(&state_types, key_of(&type)) || !is_on_counted_device(array) ||
        ++downloads != FEWEST_SAVED_ARRAYS)
        return;
    struct tape_span_begin span = {timer_new_id(), tape_intern_again(TAPE_JAX_SAVES),
                                   TAPE_SPAN_SAVING_CALL, .sequence = -1, .object = true};
    tape_put(TAPE_SPAN_BEGIN, &span);
    spans_end(span.id);
}
