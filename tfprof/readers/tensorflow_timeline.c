/* This reads a timeline as tfprof or tensorflow.python.client.timeline writes one. Either is a
 * drawing of one step's StepStats. The reader makes those again, so that a timeline gives all that
 * a RunMetadata does, except memory. */
#include "profile/inputs/import/import_events.h"
#include "profile/inputs/kineto/trace_figures.h"
#include "profile/inputs/kineto/trace_kinds.h"
#include "tfprof/readers/readers.h"

#include <errno.h>

#define UNKNOWN_TYPE "unknown"
/* Times below this, which is 11 days, count from the start of the step and not from 1970. */
#define MAX_RELATIVE_MICROS INT64_C(1000000000000)

struct reader {
    struct model *model;
    struct strings pids;
    Tfprof__DeviceStepStats **devices; /* by the id of a pid */
    struct trace_figures figures;      /* only of skipped events: the model checks the sums */
    int64_t unknown;
    int64_t last_start;
    bool has_zero_start;
};

/* A process may get its name after its events. */
static Tfprof__DeviceStepStats *device_of(struct reader *reader, const struct trace_object *event)
{
    string_id pid = strings_add_text(&reader->pids, trace_text(event, KEY_PID));
    Tfprof__DeviceStepStats **device = array_at(reader->devices, pid);
    if (!*device)
        *device = MESSAGE_NEW(&reader->model->arena, tfprof__device_step_stats);
    return *device;
}

/* An event is named after its node or its op's type, and its arguments have the other. A
 * RunMetadata has the type in its label. */
static void add_record(struct reader *reader, const struct trace_object *event)
{
    struct obstack *arena = &reader->model->arena;
    const char *type = trace_text(event, trace_has(event, KEY_OP_TYPE) ? KEY_OP_TYPE : KEY_NAME);
    const char *name =
        trace_text(event, trace_has(event, KEY_ARGS_NAME) ? KEY_ARGS_NAME : KEY_NAME);
    int64_t start = trace_number(event, KEY_START, NONE),
            duration = trace_number(event, KEY_DURATION, 0);
    const char *fault = start < 0 || start / 1000 >= MODEL_MAX_MICROS - 1           ? "ts"
                        : duration < 0 || duration / 1000 >= MODEL_MAX_DURATION - 1 ? "dur"
                        : !*name                                                    ? "name"
                                                                                    : NULL;
    if (fault) {
        trace_figures_skip(&reader->figures, event, fault);
        return;
    }
    Tfprof__NodeExecStats *record = MESSAGE_NEW(arena, tfprof__node_exec_stats);
    bool has_type = *type && strcmp(type, name) != 0 && strcmp(type, UNKNOWN_TYPE) != 0;
    /* A copy is known by that word in its name, as in "edge_1_x:MEMCPYHtoD". */
    record->node_name = has_type && strstr(type, "MEMCPY")
                            ? arena_format(arena, "%s:%s", name, type)
                            : arena_format(arena, "%s", name);
    if (has_type)
        record->timeline_label = arena_format(arena, "%s = %s()", name, type);
    record->all_start_micros = start / 1000;
    reader->has_zero_start |= !record->all_start_micros;
    reader->last_start = MAX(reader->last_start, record->all_start_micros);
    record->op_end_rel_micros = record->all_end_rel_micros = (duration + 500) / 1000;
    record->thread_id = (uint32_t)trace_text_as_number(event, KEY_TID, 0);
    Tfprof__DeviceStepStats *device = device_of(reader, event);
    MESSAGE_APPEND(arena, device, node_stats, record);
}

static bool on_event(void *context, const struct trace_object *event)
{
    struct reader *reader = context;
    char *name = trace_tensorflow_device(event);
    if (name)
        device_of(reader, event)->device = arena_format(&reader->model->arena, "%s", name);
    free(name);
    if (strcmp(trace_text(event, KEY_PHASE), "X") != 0)
        return true;
    if (trace_category_of(event) == CATEGORY_GRAPH_OP)
        add_record(reader, event);
    else
        reader->unknown++;
    return true;
}

/* Without a graph a node would be its own type. */
static void give_types(struct model *model, const struct model_step *step)
{
    array_for_each (exec, step->execs) {
        const char *equals = strstr(exec->record->timeline_label, " = ");
        Tfprof__ProfileNode *node = exec->node == NONE ? NULL : model_node(model, exec->node);
        if (!equals || !node || strcmp(node->op, node->name) != 0 || !node->n_op_types)
            continue;
        const char *type = equals + strlen(" = ");
        node->op = node->op_types[0] = arena_text(&model->arena, type, strcspn(type, "("));
    }
}

static void add_loss(struct model *model, const char *cause, int64_t count)
{
    arrput(model->losses, ((struct model_loss){cause, count}));
}

static int add_step(struct reader *reader, int64_t step, const char *path, struct error *error)
{
    struct model *model = reader->model;
    Tfprof__StepStats *stats = MESSAGE_NEW(&model->arena, tfprof__step_stats);
    array_for_each (device, reader->devices) {
        if (*device && *(*device)->device)
            MESSAGE_APPEND(&model->arena, stats, dev_stats, *device);
        else if (*device)
            reader->unknown += (int64_t)(*device)->n_node_stats;
    }
    /* In a StepStats a start of 0 means that there is none. */
    if (reader->has_zero_start && reader->last_start < MAX_RELATIVE_MICROS) {
        message_for_each (device, stats, dev_stats) {
            message_for_each (record, device, node_stats)
                record->all_start_micros++;
        }
    }
    int status = model_add_step_stats(model, step, stats, path, error);
    if (!status && !model_step(model, step)->execs)
        return error_set(error, -ENODATA, "%s is a TensorFlow timeline, but has no op with times",
                         path);
    if (!status)
        give_types(model, model_step(model, step));
    return status;
}

int tensorflow_timeline_read(struct model *model, int64_t step, const char *path, char ***warnings,
                             struct error *error)
{
    struct reader reader = {.model = model};
    struct trace_damage damage;
    int status = trace_json_read(path, &(struct trace_visitor){on_event, .context = &reader},
                                 &damage, error);
    if (status == -ENOMSG)
        status = error_set(error, -EBADMSG, "%s changed while it was being read", path);
    if (!status)
        status = add_step(&reader, step, path, error);
    if (!status) {
        trace_damage_warn(&damage, path, warnings);
        trace_figures_warn(&reader.figures, path, warnings);
        add_loss(model, IMPORT_LOST_END, damage.cut_at > 0);
        add_loss(model, "damaged_events", damage.skipped.count);
        add_loss(model, "malformed_records", damage.malformed_events + reader.figures.skipped);
        add_loss(model, UNKNOWN_DEVICE_EVENTS, reader.unknown);
    }
    strings_free(&reader.pids);
    arrfree(reader.devices);
    return status;
}
