#include "agent/jax/call_memory.h"

#include "agent/jax/arrays.h"
#include "agent/jax/spans.h"
#include "host_timers/selection.h"
#include "tape/names.h"

#include <stdlib.h>

enum {
    SIZE_PRECISION = 100 /* An error's message has the size of a request to one part in this. */
};

static void put_arguments(const struct device_call *call)
{
    const struct executable *executable = call->executable;
    for (size_t i = 0; i < call->argument_count && i < executable->argument_count; i++) {
        if (executable->arguments[i].holder)
            arrays_put_argument(call->arguments[i], executable->arguments[i].holder,
                                executable->call_kind == TAPE_SPAN_TRAINING_CALL);
    }
}

static int64_t begin_holder(const struct executable *executable, tape_name path, const char *type)
{
    return spans_begin_holder(path, executable->is_eager ? executable->function
                                                         : tape_intern_again(type));
}

/* The argument whose memory an output has taken, or NULL. A job may decline to donate. */
static const pjrt_buffer *donor_of(const struct device_call *call, size_t output)
{
    uint64_t donor = call->executable->outputs[output].donor;
    return donor < call->argument_count &&
                   pjrt_get(PJRT_BUFFER_IS_DELETED, call->arguments[donor]).flag
               ? call->arguments[donor]
               : NULL;
}

static void put_temporaries(const struct executable *executable, struct pool *pool, int64_t bytes)
{
    if (!bytes && !pool->has_new_peak)
        return;
    int64_t span = begin_holder(executable, executable->temporaries_path, TAPE_XLA_TEMPORARIES);
    pools_put_transient(pool, bytes);
    spans_end(span);
}

void call_memory_put(const struct device_call *call)
{
    const struct executable *executable = call->executable;
    struct pool pool = pools_read(call->device);
    if (pool.gpu < 0)
        return;
    if (pool.has_new_peak || selection_wants_ops())
        put_arguments(call);
    /* The allocator's total already has the new outputs, and each of their records adds one. */
    bool has_new_outputs = false;
    for (size_t i = 0; i < executable->output_count; i++) {
        const pjrt_buffer *donor = executable->outputs[i].is_on_gpu ? donor_of(call, i) : NULL;
        if (!executable->outputs[i].is_on_gpu || (donor && arrays_donate(donor, call->outputs[i])))
            continue;
        pool.allocated -= array_type_bytes(&executable->outputs[i].type);
        has_new_outputs = true;
    }
    if (has_new_outputs) {
        int64_t span = begin_holder(executable, executable->outputs_path, "outputs");
        for (size_t i = 0; i < executable->output_count; i++) {
            if (executable->outputs[i].is_on_gpu && !arrays_has(call->outputs[i]))
                arrays_add(&pool, call->outputs[i], &executable->outputs[i].type);
        }
        spans_end(span);
    }
    put_temporaries(executable, &pool, executable->temporary_bytes);
}

static bool is_about(int64_t bytes, int64_t rough_bytes)
{
    return llabs(bytes - rough_bytes) <= rough_bytes / SIZE_PRECISION;
}

static int64_t new_bytes_of(const struct executable_output *output)
{
    return output->is_on_gpu && output->donor < 0 ? array_type_bytes(&output->type) : 0;
}

/* Puts, or with a `sign` of -1 takes back, what the call had been given before its request for
 * `failed`, which is NULL for the temporaries. XLA has freed that since. Only the peak tells of it,
 * so it is those of the call's other blocks that fit in `room`. */
static void put_granted(const struct executable *executable, struct pool *pool,
                        const struct executable_output *failed, int64_t room, int sign)
{
    int64_t span = begin_holder(executable, executable->temporaries_path, TAPE_XLA_TEMPORARIES);
    if (failed && executable->temporary_bytes && executable->temporary_bytes <= room) {
        pools_put_block(pool, executable, sign * executable->temporary_bytes, NULL);
        room -= executable->temporary_bytes;
    }
    spans_end(span);
    span = begin_holder(executable, executable->outputs_path, "outputs");
    for (size_t i = 0; i < executable->output_count; i++) {
        const struct executable_output *output = &executable->outputs[i];
        int64_t bytes = new_bytes_of(output);
        if (output == failed || !bytes || bytes > room)
            continue;
        pools_put_block(pool, output, sign * bytes, &output->type);
        room -= bytes;
    }
    spans_end(span);
}

static bool has_failed_argument(const struct device_call *call)
{
    for (size_t i = 0; i < call->argument_count; i++) {
        if (arrays_has_failed(call->arguments[i]))
            return true;
    }
    return false;
}

void call_memory_put_failure(const struct device_call *call, const pjrt_error *error)
{
    const struct executable *executable = call->executable;
    for (size_t i = 0; call->outputs && i < executable->output_count; i++)
        arrays_add_failed(call->outputs[i]);
    int64_t bytes = has_failed_argument(call) ? 0 : pools_failed_bytes(error);
    struct pool pool = pools_read(bytes ? call->device : NULL);
    if (pool.gpu < 0)
        return;
    const struct executable_output *failed = NULL;
    if (is_about(executable->temporary_bytes, bytes))
        bytes = executable->temporary_bytes;
    for (size_t i = 0; i < executable->output_count && bytes != executable->temporary_bytes; i++)
        failed = is_about(new_bytes_of(&executable->outputs[i]), bytes) ? &executable->outputs[i]
                                                                        : failed;
    put_arguments(call);
    int64_t room = pool.peak - pool.allocated;
    put_granted(executable, &pool, failed, room, 1);
    put_temporaries(executable, &pool, 0);
    int64_t span =
        failed ? begin_holder(executable, executable->outputs_path, "outputs")
               : begin_holder(executable, executable->temporaries_path, TAPE_XLA_TEMPORARIES);
    pools_put_failure(&pool, failed ? new_bytes_of(failed) : bytes, failed ? &failed->type : NULL);
    spans_end(span);
    put_granted(executable, &pool, failed, room, -1);
}
