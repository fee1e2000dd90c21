#include "agent/jax/saves.h"

#include "agent/addresses.h"
#include "agent/jax/spans.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
    MAX_SHAPES = 64, /* A model with more is known by its first. */
    /* A job may log a few matrices, or outputs with the shape of its batch. A save has one part in
     * this of the state, as the parameters without the optimizer's, within the limits below. */
    STATE_PARTS = 4,
    FEWEST_SAVED_ARRAYS = 2,
    ENOUGH_SAVED_ARRAYS = 8,
};

/* The state has `count` arrays of each shape, so no more downloads than that are a part of it. */
static struct state_shape {
    _Atomic uintptr_t key; /* 0 while the entry is free */
    _Atomic int32_t count, downloads;
} shapes[MAX_SHAPES];

static _Atomic int64_t saved_arrays = ENOUGH_SAVED_ARRAYS;

/* Since the last call that trained. An array has a part on each GPU, so only one GPU counts. */
static const pjrt_device *_Atomic counted_device;
static _Atomic int64_t downloads;

/* It leaves the element type out, since a job may save in a smaller one. */
static uintptr_t key_of(const struct array_type *type)
{
    uintptr_t key = 1;
    for (size_t i = 0; i < MIN(type->rank, TAPE_MAX_RANK); i++)
        key = key * HASH_MULTIPLIER + (uintptr_t)type->sizes[i];
    return key;
}

/* Returns its place in `shapes`, or MAX_SHAPES if it has none. */
static size_t find_shape(const struct array_type *type, bool adds)
{
    uintptr_t key = key_of(type);
    for (size_t i = 0; i < MAX_SHAPES; i++) {
        uintptr_t none = 0;
        if (adds)
            atomic_compare_exchange_strong(&shapes[i].key, &none, key);
        if (shapes[i].key == key)
            return i;
    }
    return MAX_SHAPES;
}

void saves_learn_state(const struct executable *executable)
{
    int32_t counts[MAX_SHAPES + 1] = {0};
    for (size_t i = 0; i < executable->output_count; i++) {
        if (executable->outputs[i].is_state)
            counts[find_shape(&executable->outputs[i].type, true)]++;
    }
    int64_t total = 0;
    for (size_t i = 0; i < MAX_SHAPES; i++) {
        shapes[i].count = MAX(shapes[i].count, counts[i]);
        total += counts[i];
    }
    if (total)
        saved_arrays = MIN(saved_arrays, MAX(total / STATE_PARTS, FEWEST_SAVED_ARRAYS));
}

void saves_note_training(void)
{
    counted_device = NULL;
    if (!atomic_exchange(&downloads, 0))
        return;
    for (size_t i = 0; i < MAX_SHAPES; i++)
        shapes[i].downloads = 0;
}

static bool is_on_counted_device(const pjrt_buffer *array)
{
    const pjrt_device *device = pjrt_get(PJRT_BUFFER_DEVICE, array).pointer, *counted = NULL;
    return atomic_compare_exchange_strong(&counted_device, &counted, device) || counted == device;
}

void saves_note_download(const pjrt_buffer *array, struct array_type type)
{
    if (downloads >= saved_arrays)
        return;
    size_t i = array_type_is_like_weights(&type) ? find_shape(&type, false) : MAX_SHAPES;
    if (i == MAX_SHAPES || !is_on_counted_device(array) ||
        ++shapes[i].downloads > shapes[i].count || ++downloads != saved_arrays)
        return;
    struct tape_span_begin span = {timer_new_id(), tape_intern_again(TAPE_JAX_SAVES),
                                   TAPE_SPAN_SAVING_CALL, .sequence = -1, .object = true};
    tape_put(TAPE_SPAN_BEGIN, &span);
    spans_end(span.id);
}
