/* This writes a model's allocations as __LOG_MEMORY__ lines. Temporaries, and what was there when a
 * step began, are raw blocks; the rest are tensors. Each step stands alone, and ends by freeing
 * what is left. */
#include "profile/base/radix_sort.h"
#include "proto/memory_log.pb-c.h"
#include "tfprof/export/writers.h"
#include "tfprof/model/history.h"

#include <inttypes.h>
#include <time.h>

#define UNKNOWN_HOLDER "(allocation not recorded)"

struct line {
    int64_t time;
    const ProtobufCMessage *record;
};

struct writer {
    struct model *model;
    const struct model_step *step;
    struct line *lines;
    int64_t blocks_before; /* ids go on from step to step */
};

/* Returns the line's record, for the caller to fill in. */
static void *add_line(struct writer *writer, int64_t time, const ProtobufCMessageDescriptor *type)
{
    void *record = message_new(&writer->model->arena, type);
    arrput(writer->lines, ((struct line){time, record}));
    return record;
}

static char *name_of(const struct writer *writer, int32_t node)
{
    return node == NONE ? UNKNOWN_HOLDER : model_node(writer->model, node)->name;
}

static bool is_raw(const struct history_event *birth)
{
    return birth->is_temporary || birth->exec == NONE;
}

static void add_allocation(struct writer *writer, const struct history_event *event,
                           char *allocator)
{
    if (is_raw(event)) {
        Tfprof__MemoryLogRawAllocation *raw =
            add_line(writer, event->time, &tfprof__memory_log_raw_allocation__descriptor);
        raw->step_id = writer->step->number;
        raw->operation = name_of(writer, event->node);
        raw->num_bytes = event->bytes;
        raw->allocation_id = writer->blocks_before + event->block;
        raw->allocator_name = allocator;
        return;
    }
    Tfprof__MemoryLogTensorAllocation *log =
        add_line(writer, event->time, &tfprof__memory_log_tensor_allocation__descriptor);
    log->step_id = writer->step->number;
    log->kernel_name = name_of(writer, event->node);
    log->tensor = tensor_of(writer->model, allocator, event->bytes);
    log->tensor->allocation_description->allocation_id = writer->blocks_before + event->block;
}

static void add_free(struct writer *writer, const struct history_event *birth, char *allocator,
                     int64_t time)
{
    if (is_raw(birth)) {
        Tfprof__MemoryLogRawDeallocation *raw =
            add_line(writer, time, &tfprof__memory_log_raw_deallocation__descriptor);
        raw->step_id = writer->step->number;
        raw->operation = name_of(writer, birth->node);
        raw->allocation_id = writer->blocks_before + birth->block;
        raw->allocator_name = allocator;
        return;
    }
    Tfprof__MemoryLogTensorDeallocation *log =
        add_line(writer, time, &tfprof__memory_log_tensor_deallocation__descriptor);
    log->allocation_id = writer->blocks_before + birth->block;
    log->allocator_name = allocator;
}

static void add_history(struct writer *writer, const struct history *history)
{
    char *allocator = allocator_name(writer->model, history->device);
    const struct history_event **live = must_calloc(history->block_count + 1, sizeof(*live));
    int64_t end = writer->step->end;
    array_for_each (event, history->events) {
        if (event->bytes > 0)
            add_allocation(writer, event, allocator);
        else if (event->bytes)
            add_free(writer, live[event->block], allocator, event->time);
        live[event->block] = event->bytes > 0 ? event : NULL;
        end = MAX(end, event->time);
    }
    for (int64_t block = 1; block <= history->block_count; block++) {
        if (live[block])
            add_free(writer, live[block], allocator, end);
    }
    writer->blocks_before += history->block_count;
    free(live);
}

static void add_outputs(struct writer *writer, const struct model_exec *exec)
{
    Tfprof__NodeOutput **outputs = exec_outputs(writer->model, exec);
    array_for_each (output, outputs) {
        Tfprof__MemoryLogTensorOutput *log =
            add_line(writer, exec->end, &tfprof__memory_log_tensor_output__descriptor);
        log->step_id = writer->step->number;
        log->kernel_name = name_of(writer, exec->node);
        log->index = (*output)->slot;
        log->tensor = (*output)->tensor_description;
    }
    arrfree(outputs);
}

static void write_line(FILE *out, const struct line *line, bool has_time)
{
    char date[32];
    struct tm parts;
    strftime(date, sizeof(date), "%F %T", gmtime_r(&(time_t){line->time / 1000000}, &parts));
    if (has_time)
        fprintf(out, "%s.%06d: ", date, (int)(line->time % 1000000));
    fprintf(out, "I steptape] " MEMORY_LOG_MARK " %s ", line->record->descriptor->short_name);
    proto_write_text(out, line->record);
    fputc('\n', out);
}

static void write_step(FILE *out, struct writer *writer, const struct model_step *step)
{
    writer->step = step;
    Tfprof__MemoryLogStep *mark =
        add_line(writer, step->start, &tfprof__memory_log_step__descriptor);
    mark->step_id = step->number;
    mark->handle = arena_format(&writer->model->arena, "step %" PRId64, step->number);
    struct history *histories = histories_of(writer->model, step);
    array_for_each (history, histories)
        add_history(writer, history);
    histories_free(histories);
    array_for_each (exec, step->execs) {
        if (exec->node != NONE && exec->has_bytes)
            add_outputs(writer, exec);
    }
    array_sort_by_key(writer->lines);
    array_for_each (line, writer->lines)
        write_line(out, line, !writer->model->lacks_times);
    arrfree(writer->lines);
}

void memory_log_write(FILE *out, struct model *model, const struct model_step *only)
{
    struct writer writer = {.model = model};
    array_for_each (step, model->steps) {
        if (!only || step == only)
            write_step(out, &writer, step);
    }
}
