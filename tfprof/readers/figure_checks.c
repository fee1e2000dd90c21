/* This refuses figures that no job can have, one by one and in their sums and products. */
#include "profile/inputs/io/input_limits.h"
#include "tfprof/readers/readers.h"

#include <errno.h>

/* TensorFlow reads a clock that can be stepped, so a duration may be a little below zero. */
#define LEAST_DURATION_MICROS INT64_C(-1000000)
#define MAX_EXECS (INT64_C(1) << 40)
/* A large model's float ops in one step can come near MAX_SUM_OF_FIGURES. */
#define MAX_COUNT (INT64_C(1) << 62)

struct check {
    struct model *model;
    const char *fault; /* the first, in the arena */
};

static bool check_range(struct check *check, const char *what, const char *field, int64_t value,
                        int64_t least, int64_t limit)
{
    if (!check->fault && (value < least || value >= limit))
        check->fault = arena_format(&check->model->arena, "an impossible %s: %s is %lld", what,
                                    field, (long long)value);
    return !check->fault;
}

static void check_moment(struct check *check, const char *field, int64_t micros)
{
    check_range(check, "time", field, micros, -MODEL_MAX_MICROS, MODEL_MAX_MICROS);
}

static void check_duration(struct check *check, const char *field, int64_t micros)
{
    if (check_range(check, "time", field, micros, LEAST_DURATION_MICROS, MODEL_MAX_DURATION) &&
        !sum_stays_possible(&check->model->sum_ns, micros * 1000))
        check->fault = "an impossible time: with it, " INPUT_TOO_MUCH_TIME;
}

/* Some sizes are changes, and can be negative. */
static void check_size(struct check *check, const char *field, int64_t bytes, bool is_signed)
{
    if (check_range(check, "size", field, bytes, is_signed ? -MODEL_MAX_BYTES : 0,
                    MODEL_MAX_BYTES) &&
        !sum_stays_possible(&check->model->sum_bytes, bytes))
        check->fault = "an impossible size: with it, " INPUT_TOO_MANY_BYTES;
}

#define CHECK_MOMENT(message, field) check_moment(check, #field, (message)->field)
#define CHECK_DURATION(message, field) check_duration(check, #field, (message)->field)
#define CHECK_SIZE(message, field) check_size(check, #field, (message)->field, false)
#define CHECK_CHANGE(message, field) check_size(check, #field, (message)->field, true)
/* An allocator's total is given again and again, and never added up. */
#define CHECK_TOTAL(message, field)                                                                \
    check_range(check, "size", #field, (message)->field, 0, MODEL_MAX_BYTES)

/* A step's peak comes from a running sum of these. */
static void check_allocation(struct check *check, struct model_step *step,
                             const Tfprof__AllocationRecord *record)
{
    CHECK_MOMENT(record, alloc_micros);
    CHECK_CHANGE(record, alloc_bytes);
    if (!check->fault && (step->sum_bytes += llabs(record->alloc_bytes)) >= MAX_AMOUNT / 2)
        check->fault = "an impossible size: with it, one step allocates and frees over 500 TB";
}

const char *model_fault_of_record(struct model *model, struct model_step *step,
                                  const Tfprof__NodeExecStats *record)
{
    struct check *check = &(struct check){model, NULL};
    CHECK_MOMENT(record, all_start_micros);
    CHECK_DURATION(record, op_start_rel_micros);
    CHECK_DURATION(record, op_end_rel_micros);
    CHECK_DURATION(record, all_end_rel_micros);
    message_for_each (memory, record, memory) {
        CHECK_SIZE(memory, total_bytes);
        CHECK_SIZE(memory, peak_bytes);
        CHECK_CHANGE(memory, live_bytes);
        CHECK_TOTAL(memory, allocator_bytes_in_use);
        message_for_each (allocation, memory, allocation_records)
            check_allocation(check, step, allocation);
    }
    message_for_each (output, record, output) {
        const Tfprof__TensorDescription *tensor = output->tensor_description;
        if (tensor && tensor->allocation_description) {
            CHECK_SIZE(tensor->allocation_description, requested_bytes);
            CHECK_SIZE(tensor->allocation_description, allocated_bytes);
        }
    }
    if (record->memory_stats) {
        CHECK_CHANGE(record->memory_stats, temp_memory_size);
        CHECK_CHANGE(record->memory_stats, device_temp_memory_size);
        CHECK_CHANGE(record->memory_stats, persistent_memory_size);
        CHECK_CHANGE(record->memory_stats, device_persistent_memory_size);
    }
    return check->fault;
}

static void check_times(struct check *check, const Tfprof__ExecProfile__TimesEntry *entry)
{
    message_for_each (tuple, entry->value, times) {
        if (tuple->n_int64_values < 2) {
            check->fault = "a time without a start and a duration";
            return;
        }
        check_moment(check, "a start", tuple->int64_values[0]);
        check_duration(check, "a duration", tuple->int64_values[1]);
    }
}

static void check_memory(struct check *check, const Tfprof__ExecMemory *memory)
{
    CHECK_MOMENT(memory, memory_micros);
    CHECK_CHANGE(memory, host_temp_bytes);
    CHECK_CHANGE(memory, host_persistent_bytes);
    CHECK_CHANGE(memory, accelerator_temp_bytes);
    CHECK_CHANGE(memory, accelerator_persistent_bytes);
    CHECK_CHANGE(memory, requested_bytes);
    CHECK_CHANGE(memory, peak_bytes);
    CHECK_CHANGE(memory, residual_bytes);
    CHECK_SIZE(memory, output_bytes);
    CHECK_TOTAL(memory, allocator_bytes_in_use);
    message_for_each (output, memory, output_memory)
        CHECK_SIZE(output->value, bytes);
}

const char *model_fault_of_exec_profile(struct model *model, struct model_step *step,
                                        const Tfprof__ExecProfile *exec_profile)
{
    struct check *check = &(struct check){model, NULL};
    check_range(check, "count", "the step", step->number, 0, MAX_AMOUNT);
    if (check_range(check, "count", "run_count", exec_profile->run_count, 0, MAX_EXECS) &&
        !sum_stays_possible(&model->sum_execs, exec_profile->run_count))
        check->fault = "an impossible count: with it, the runs add up to over 10^18";
    CHECK_MOMENT(exec_profile, all_start_micros);
    CHECK_MOMENT(exec_profile, latest_end_micros);
    message_for_each (times, exec_profile, accelerator_execs)
        check_times(check, times);
    message_for_each (times, exec_profile, cpu_execs)
        check_times(check, times);
    message_for_each (memory, exec_profile, memory_execs)
        check_memory(check, memory);
    message_for_each (allocation, exec_profile, allocations)
        check_allocation(check, step, allocation);
    return check->fault;
}

/* The views add these over all steps before they take a mean. */
int model_check_counts(const struct model *model, const char *graph_path, const char *op_log_path,
                       struct error *error)
{
    int64_t *execs = must_calloc(arrlen(model->nodes), sizeof(*execs));
    array_for_each (step, model->steps) {
        array_for_each (exec, step->execs) {
            if (exec->node != NONE)
                execs[exec->node] += exec->is_counted;
        }
    }
    double float_ops = 0, parameters = 0;
    int status = 0;
    for (int64_t index = 0; !status && index < arrlen(model->nodes); index++) {
        const Tfprof__ProfileNode *node = model_node(model, index);
        double stated_execs = 0, elements = 1;
        array_for_each (sums, model->nodes[index].sums)
            stated_execs += (double)sums->figures[FIGURE_EXEC_COUNT];
        /* A later size of 0 would not undo an overflow of the product so far. */
        message_for_each (size, node, shape)
            elements *= (double)MAX(size, 1);
        float_ops += (double)node->float_ops * MAX(stated_execs, (double)MAX(execs[index], 1));
        parameters += elements * (double)MAX(arrlen(model->steps), 1);
        if (node->float_ops < 0 || float_ops >= (double)MAX_COUNT)
            status = error_set(
                error, -ERANGE, "%s: node \"%s\" has an impossible count: float_ops is %lld%s",
                op_log_path, node->name, (long long)node->float_ops,
                node->float_ops < 0 ? "" : ", and with it all runs add up to over 4 * 10^18");
        else if (parameters >= (double)MAX_COUNT)
            status = error_set(error, -ERANGE,
                               "%s: node \"%s\" has an impossible shape: with it, the parameters "
                               "of all steps add up to over 4 * 10^18",
                               graph_path, node->name);
    }
    free(execs);
    return status;
}

int model_check_span(const struct model *model, const char *path, struct error *error)
{
    int64_t micros = 0;
    array_for_each (step, model->steps) {
        if ((micros += step->end - step->start) >= INPUT_MAX_SPAN / 1000)
            return error_set(error, -ERANGE,
                             "%s has impossible times: its steps last over a year, and step %lld "
                             "runs from %lld to %lld microseconds",
                             path, (long long)step->number, (long long)step->start,
                             (long long)step->end);
    }
    return 0;
}
