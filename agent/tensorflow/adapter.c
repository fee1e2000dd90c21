#include "agent/tensorflow/adapter.h"

#include "agent/jax/plugin.h"
#include "agent/pytorch/adapter.h"
#include "agent/settings.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"

#include <stdatomic.h>

static _Atomic bool has_trained, has_started;
static bool is_forked;

/* A PyTorch or JAX job may use TensorFlow for its logs or its data, which must not change its
 * figures. */
static bool stands_back(void)
{
    return settings.is_passive ||
           (!has_trained && (is_forked || pytorch_is_loaded() || jax_is_recording()));
}

bool tensorflow_is_recording(void)
{
    if (stands_back())
        return false;
    if (!has_started && !atomic_exchange(&has_started, true)) {
        tape_recorder_start();
        tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_FRAMEWORK, true,
                                                    tape_intern_string(TAPE_TENSORFLOW), 0});
    }
    return tape_rings_are_open();
}

bool tensorflow_records_memory(void)
{
    return !stands_back() && tape_rings_are_open() && !settings_leave_out(TAPE_WITHOUT_MEMORY);
}

bool tensorflow_note_training(void)
{
    return !has_trained && !atomic_exchange(&has_trained, true) && tensorflow_is_recording();
}

void tensorflow_after_fork(void)
{
    is_forked = true;
    has_trained = false;
    has_started = false;
}
