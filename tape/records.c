#include "tape/records.h"

#define FIELDS(type) (sizeof(struct type) / sizeof(int64_t))
#define NAME(type, member) (1U << offsetof(struct type, member) / sizeof(int64_t))

const struct tape_layout tape_layouts[TAPE_KIND_COUNT] = {
    [TAPE_THREAD] = {FIELDS(tape_thread), 0},
    [TAPE_PROCESS] = {FIELDS(tape_process), NAME(tape_process, host) | NAME(tape_process, program) |
                                                NAME(tape_process, step_marker)},
    [TAPE_LOSS] = {FIELDS(tape_loss), NAME(tape_loss, cause)},
    [TAPE_WARNING] = {FIELDS(tape_text), NAME(tape_text, text)},
    [TAPE_SOURCE] = {FIELDS(tape_source), NAME(tape_source, detail)},
    [TAPE_THREAD_NAME] = {FIELDS(tape_text), NAME(tape_text, text)},
    [TAPE_SPAN_BEGIN] = {FIELDS(tape_span_begin),
                         NAME(tape_span_begin, name) | NAME(tape_span_begin, domain)},
    [TAPE_SPAN_END] = {FIELDS(tape_span_end), 0},
    [TAPE_SPAN_PHASE] = {FIELDS(tape_span_phase), 0},
    [TAPE_COLLECTIVE] = {FIELDS(tape_collective), NAME(tape_collective, group)},
    [TAPE_BLOCK] = {FIELDS(tape_block), 0},
    [TAPE_OUT_OF_MEMORY] = {FIELDS(tape_block), 0},
    [TAPE_POOL_BLOCK] = {FIELDS(tape_block), 0},
    [TAPE_CALL_BEGIN] = {FIELDS(tape_call), NAME(tape_call, name)},
    [TAPE_CALL_ALIAS] = {FIELDS(tape_call), NAME(tape_call, name)},
    [TAPE_CALL_END] = {FIELDS(tape_call_end), 0},
    [TAPE_WORK] = {FIELDS(tape_work), NAME(tape_work, name)},
    [TAPE_DRIVER_MEMORY] = {FIELDS(tape_driver_memory), 0},
    [TAPE_VIRTUAL_MEMORY] = {FIELDS(tape_virtual_memory), 0},
    [TAPE_MEMORY_POOL] = {FIELDS(tape_memory_pool), 0},
    [TAPE_GRAPH_NODE] = {FIELDS(tape_graph_node), 0},
    [TAPE_DEVICE] = {FIELDS(tape_device), NAME(tape_device, name) | NAME(tape_device, uuid)},
    [TAPE_CONTEXT] = {FIELDS(tape_context), NAME(tape_context, file)},
    [TAPE_MODULE] = {FIELDS(tape_module), NAME(tape_module, path)},
    [TAPE_TENSOR] = {FIELDS(tape_tensor), 0},
    [TAPE_SHAPES] = {FIELDS(tape_text), NAME(tape_text, text)},
    [TAPE_JOB_ERROR] = {FIELDS(tape_job_error), NAME(tape_job_error, exception)},
    [TAPE_END] = {FIELDS(tape_end), 0},
    [TAPE_STEP_COUNT] = {FIELDS(tape_step_count), 0},
    [TAPE_OPS] = {FIELDS(tape_ops), 0},
    [TAPE_KEEP] = {FIELDS(tape_keep), 0},
    [TAPE_PEAK] = {FIELDS(tape_peak), 0},
    [TAPE_EXTRA_BUFFER] = {FIELDS(tape_extra_buffer), 0},
    [TAPE_ORDER] = {FIELDS(tape_order), 0},
};
