#include "agent/jax/call_memory.h"

#include "agent/jax/arrays.h"
#include "agent/jax/spans.h"
#include "host_timers/selection.h"
#include "tape/names.h"

#include <stdlib.h>
#include <sys/param.h>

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
    if (pool.has_new_peak || call->follows_peak || selection_wants_ops())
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
        int64_t span = begin_holder(executable, executable->outputs_path, TAPE_XLA_OUTPUTS);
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

/* What a call had been given before a request failed. XLA frees that at once, and only the peak
 * tells of it. So it is taken to be those of the call's other blocks that fit below the peak. */
struct grant {
    int64_t temporary_bytes;
    size_t output_count; /* from the first, apart from the one that failed */
    int64_t bytes, still_needed;
};

/* `failed` is NULL for the temporaries. */
static struct grant grant_within(const struct executable *executable,
                                 const struct executable_output *failed, int64_t room)
{
    struct grant grant = {0};
    if (failed && executable->temporary_bytes <= room)
        grant.bytes = grant.temporary_bytes = executable->temporary_bytes;
    for (size_t i = 0; i < executable->output_count; i++) {
        int64_t bytes =
            &executable->outputs[i] == failed ? 0 : new_bytes_of(&executable->outputs[i]);
        bool fits = !grant.still_needed && grant.bytes + bytes <= room;
        *(fits ? &grant.bytes : &grant.still_needed) += bytes;
        grant.output_count += fits;
    }
    return grant;
}

/* With a `sign` of -1 it takes the blocks back. */
static void put_grant(const struct executable *executable, struct pool *pool,
                      const struct executable_output *failed, struct grant grant, int sign)
{
    int64_t span = begin_holder(executable, executable->temporaries_path, TAPE_XLA_TEMPORARIES);
    if (grant.temporary_bytes)
        pools_put_block(pool, executable, sign * grant.temporary_bytes, NULL);
    spans_end(span);
    span = begin_holder(executable, executable->outputs_path, TAPE_XLA_OUTPUTS);
    for (size_t i = 0; i < grant.output_count; i++) {
        const struct executable_output *output = &executable->outputs[i];
        if (output != failed && new_bytes_of(output))
            pools_put_block(pool, output, sign * new_bytes_of(output), &output->type);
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
    struct pool pool = pools_read(has_failed_argument(call) ? NULL : call->device);
    if (pool.gpu < 0)
        return;
    put_arguments(call);
    /* The allocator may still count what the call had been given. */
    pool.allocated = MIN(pool.allocated, pools_recall(pool.gpu).allocated);
    int64_t bytes = pools_failed_bytes(error);
    if (!bytes) {
        put_temporaries(executable, &pool, 0);
        return;
    }
    const struct executable_output *failed = NULL;
    if (is_about(executable->temporary_bytes, bytes))
        bytes = executable->temporary_bytes;
    for (size_t i = 0; i < executable->output_count && bytes != executable->temporary_bytes; i++)
        failed = is_about(new_bytes_of(&executable->outputs[i]), bytes) ? &executable->outputs[i]
                                                                        : failed;
    struct grant grant = grant_within(executable, failed, pool.peak - pool.allocated);
    /* A new peak is exactly what was in use at the failure, with the allocator's rounding. */
    if (pool.has_new_peak && grant.bytes)
        pool.allocated = pool.peak - grant.bytes;
    put_grant(executable, &pool, failed, grant, 1);
    put_temporaries(executable, &pool, 0);
    int64_t span =
        failed ? begin_holder(executable, executable->outputs_path, TAPE_XLA_OUTPUTS)
               : begin_holder(executable, executable->temporaries_path, TAPE_XLA_TEMPORARIES);
    pools_put_failure(&pool, failed ? new_bytes_of(failed) : bytes, failed ? &failed->type : NULL,
                      grant.still_needed);
    spans_end(span);
    put_grant(executable, &pool, failed, grant, -1);
}
