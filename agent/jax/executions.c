#include "agent/jax/executions.h"

#include "agent/jax/call_memory.h"
#include "agent/jax/compilations.h"
#include "agent/jax/plugin.h"
#include "agent/jax/pools.h"
#include "agent/jax/profiler.h"
#include "agent/jax/ranges.h"
#include "agent/jax/saves.h"
#include "agent/jax/spans.h"
#include "agent/pytorch/context.h"
#include "host_timers/shape_sampling.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"

#include <errno.h>
#include <stdatomic.h>

struct execute_arguments {
    struct pjrt_header header;
    pjrt_loaded *executable;
    void *options;
    pjrt_buffer *const *const *arguments; /* for each device */
    size_t device_count, argument_count;
    pjrt_buffer **const *outputs;
    pjrt_event **completions; /* may be NULL */
    pjrt_device *only_device; /* or NULL for the executable's own */
};

/* Of the job's own functions that run a model. */
static _Atomic int64_t model_calls;

static void note_first_run(struct executable *executable, int64_t site)
{
    enum {
        DEEPEST_BACKWARD_PASS = 32
    };
    /* jax.grad() of a jitted function gives two programs, and neither has a sign of gradients. */
    if (spans_is_called_from("backward_pass", DEEPEST_BACKWARD_PASS) ||
        spans_is_called_from("backward_pass3", DEEPEST_BACKWARD_PASS))
        executable->call_kind = TAPE_SPAN_TRAINING_CALL;
    compilations_note_first_run(executable, site, model_calls);
    if (executable->call_kind != TAPE_SPAN_TRAINING_CALL || executable->is_eager)
        return;
    saves_learn_state(executable);
    /* A JAX job may import PyTorch for its DataLoader at any time. */
    jax_put_source();
}

/* Returns the span's id. */
static int64_t begin_call(const struct executable *executable, size_t devices)
{
    struct tape_span_begin span = {timer_new_id(), executable->function, executable->call_kind,
                                   .sequence = -1};
    /* One function may serve both the steps and an evaluation, from different lines. */
    span.object = span.kind == TAPE_SPAN_GRAPH_CALL ? context_stack() : 0;
    model_calls += executable->call_kind != TAPE_SPAN_HELPER_CALL;
    if (span.kind == TAPE_SPAN_TRAINING_CALL)
        saves_note_training();
    step_counter_put_begin(&span);
    tape_put(TAPE_COMPILED_OP,
             &(struct tape_compiled_op){.flops = executable->other_flops * (int64_t)devices,
                                        .hides_nodes =
                                            !executable->names_its_ops || profiler_is_running()});
    return span.id;
}

/* Returns whether the call has failed. Newer plugins say so only through its events. */
static bool put_memory(struct executable *executable, const struct execute_arguments *arguments,
                       const pjrt_error *error)
{
    bool has_failed = error;
    int64_t peaks = pools_peak_count();
    bool follows_peak = atomic_exchange(&executable->peaks_before, peaks) != peaks;
    for (size_t i = 0; i < arguments->device_count && i < executable->device_count; i++) {
        struct device_call call = {executable,
                                   arguments->only_device ?: executable->devices[i],
                                   arguments->argument_count ? arguments->arguments[i] : NULL,
                                   arguments->argument_count,
                                   error || !executable->output_count ? NULL
                                                                      : arguments->outputs[i],
                                   follows_peak};
        pjrt_error *own =
            !error && arguments->completions ? pjrt_event_failure(arguments->completions[i]) : NULL;
        if (error || own)
            call_memory_put_failure(&call, error ?: own);
        else
            call_memory_put(&call);
        has_failed |= own != NULL;
        pjrt_destroy_error(own);
    }
    return has_failed;
}

static pjrt_error *execute(void *given)
{
    const struct execute_arguments *arguments = given;
    int saved_errno = errno;
    struct executable *executable =
        jax_is_recording() ? executables_find(arguments->executable) : NULL;
    errno = saved_errno;
    if (!executable)
        return pjrt_call(PJRT_LOADED_EXECUTABLE_EXECUTE, given);
    int64_t site = spans_enter_hook(given);
    if (!executable->has_run && !atomic_exchange(&executable->has_run, true))
        note_first_run(executable, site);
    /* Another amount of work in a step asks for a new sample of its FLOPs. */
    shape_sampling_add(&shape_sampling_counts.tensors[true].elements, executable->flops);
    int64_t span = executable->is_eager ? 0 : begin_call(executable, arguments->device_count);
    errno = saved_errno;
    pjrt_error *error = pjrt_call(PJRT_LOADED_EXECUTABLE_EXECUTE, given);
    saved_errno = errno;
    ranges_leave();
    if (put_memory(executable, arguments, error) && span)
        step_counter_put_failure(span);
    if (span)
        timer_end(span);
    spans_leave_hook(given);
    errno = saved_errno;
    return error;
}

void executions_hook(struct pjrt_api *api)
{
    api->slots[PJRT_LOADED_EXECUTABLE_EXECUTE] = execute;
}
