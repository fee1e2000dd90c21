#include "tfprof/model/model.h"

#include "profile/base/radix_sort.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/mman.h>

enum {
    /* GPUs of further hosts are numbered from here. */
    FIRST_SPARE_GPU_NUMBER = 100,
    MAX_GPU_NUMBER = 4095,
    FEW_LANES = 32,
};

struct model *model_create(void)
{
    struct model *model = must_calloc(1, sizeof(*model));
    arena_open(&model->arena);
    model->root = MESSAGE_NEW(&model->arena, tfprof__profile_proto);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    array_for_each (step, model->steps) {
        arrfree(step->execs);
        arrfree(step->allocations);
        arrfree(step->held);
    }
    array_for_each (node, model->nodes) {
        arrfree(node->slots);
        arrfree(node->sums);
    }
    if (model->packed.bytes)
        munmap((void *)model->packed.bytes, model->packed.size);
    arrfree(model->first_host_execs);
    arrfree(model->steps);
    arrfree(model->nodes);
    arrfree(model->node_indexes);
    arrfree(model->lanes);
    arrfree(model->losses);
    strings_free(&model->node_names);
    strings_free(&model->lane_names);
    strings_free(&model->host_names);
    map_free(&model->gpu_numbers);
    map_free(&model->taken_gpu_numbers);
    map_free(&model->exec_profiles);
    map_free(&model->texts);
    map_free(&model->step_indexes);
    arena_close(&model->arena);
    free(model);
}

int64_t model_find_node(struct model *model, const char *name, size_t length)
{
    string_id id = strings_add(&model->node_names, name, length);
    return *array_at(model->node_indexes, id) - 1;
}

int64_t model_adopt_node(struct model *model, Tfprof__ProfileNode *node)
{
    string_id name = strings_add_text(&model->node_names, node->name);
    if (*array_at(model->node_indexes, name))
        return NONE;
    Tfprof__ProfileProto__NodeEntry *entry =
        MESSAGE_NEW(&model->arena, tfprof__profile_proto__node_entry);
    entry->key = node->id = arrlen(model->nodes);
    entry->value = node;
    node->name = (char *)strings_get(&model->node_names, name);
    MESSAGE_APPEND(&model->arena, model->root, nodes, entry);
    arrput(model->nodes, (struct model_node){0});
    model->node_indexes[name] = node->id + 1;
    return node->id;
}

int64_t model_add_node(struct model *model, const char *name, size_t length, const char *op)
{
    Tfprof__ProfileNode *node = MESSAGE_NEW(&model->arena, tfprof__profile_node);
    node->name = arena_text(&model->arena, name, length);
    node->op = op ? arena_text(&model->arena, op, strlen(op)) : node->name;
    MESSAGE_APPEND(&model->arena, node, op_types, node->op);
    return model_adopt_node(model, node);
}

void model_add_type(struct model *model, int64_t node, char *type)
{
    message_for_each (known, model_node(model, node), op_types) {
        if (strcmp(known, type) == 0)
            return;
    }
    MESSAGE_APPEND(&model->arena, model_node(model, node), op_types, type);
}

void model_add_input(struct model *model, int64_t node, int64_t input, int32_t slot)
{
    Tfprof__ProfileNode *message = model_node(model, node);
    Tfprof__ProfileNode__InputEntry *entry = MESSAGE_ADD(&model->arena, message, inputs);
    entry->key = (int32_t)message->n_inputs - 1;
    entry->value = input;
    arrput(model->nodes[node].slots, slot);
    if (slot == NONE)
        return;
    Tfprof__ProfileNode__SlotEntry *source = MESSAGE_ADD(&model->arena, message, src_output_index);
    source->key = input;
    source->value = slot;
}

void model_add_text(struct model *model, int64_t id, char *text)
{
    if (model_text(model, id, NULL))
        return;
    map_put(&model->texts, id, (int64_t)model->root->n_id_to_string);
    Tfprof__StringEntry *entry = MESSAGE_ADD(&model->arena, model->root, id_to_string);
    entry->key = id;
    entry->value = text;
}

const char *model_text(const struct model *model, int64_t id, const char *absent)
{
    int64_t index = map_get(&model->texts, id, NONE);
    return index == NONE ? absent : model->root->id_to_string[index]->value;
}

static enum lane_kind kind_of(const char *name)
{
    return strstr(name, "stream:all")                                    ? LANE_ALL_STREAMS
           : !fnmatch("*/?(device:)[gc]pu:+([0-9])", name, FNM_EXTMATCH) ? LANE_HOST
           : !strstr(name, "gpu:")                                       ? LANE_OTHER
           : strstr(name, "/memcpy")                                     ? LANE_COPIES
           : strstr(name, "/stream:")                                    ? LANE_STREAM
                                                                         : LANE_OTHER;
}

/* A lane that names no job and task, as a stream's may, is of the first host to have that GPU. */
static int64_t device_of(struct model *model, const char *name, enum lane_kind kind)
{
    const char *gpu = strstr(name, "gpu:");
    if (!gpu)
        return kind == LANE_ALL_STREAMS ? 0 : HOST_DEVICE;
    int64_t number =
        (int64_t)MIN(strtoull(gpu + strlen("gpu:"), NULL, 10), (uint64_t)MAX_GPU_NUMBER);
    const char *slash = memrchr(name, '/', gpu - name);
    string_id host = slash ? strings_add(&model->host_names, name, slash - name) : 0;
    if (!host)
        return number;
    int64_t device = map_get(&model->gpu_numbers, pair_key(host, number), NONE);
    if (device != NONE)
        return device;
    device = number;
    while (device < MAX_GPU_NUMBER && map_get(&model->taken_gpu_numbers, device, false))
        device = MAX(device + 1, (int64_t)FIRST_SPARE_GPU_NUMBER);
    map_put(&model->taken_gpu_numbers, device, true);
    map_put(&model->gpu_numbers, pair_key(host, number), device);
    return device;
}

int32_t model_lane(struct model *model, const char *name)
{
    /* A profile names a lane for each node and step, but few have many lanes. */
    for (int32_t lane = 0; lane < MIN(arrlen(model->lanes), FEW_LANES); lane++) {
        if (strcmp(model->lanes[lane].name, name) == 0)
            return lane;
    }
    char *lower = must_format("%s", *name ? name : "(no device)");
    for (char *c = lower; *c; c++)
        *c = (char)tolower((uint8_t)*c);
    string_id id = strings_add_text(&model->lane_names, lower);
    free(lower);
    if (id > arrlen(model->lanes)) {
        char *text = (char *)strings_get(&model->lane_names, id);
        enum lane_kind kind = kind_of(text);
        arrput(model->lanes, ((struct model_lane){text, kind, device_of(model, text, kind)}));
        model->has_lane_kind[kind] = true;
    }
    return (int32_t)id - 1;
}

struct model_step *model_step(struct model *model, int64_t number)
{
    return array_at_key(model->steps, &model->step_indexes, number,
                        (struct model_step){.number = number});
}

void model_add_exec(struct model_step *step, const struct model_exec *exec)
{
    if (exec->start > 0) {
        step->start = step->start ? MIN(step->start, exec->start) : exec->start;
        step->end = MAX(step->end, exec->end);
    }
    arrput(step->execs, *exec);
    arrlast(step->execs).sampled =
        exec->record ? exec->start + exec->record->op_end_rel_micros : exec->end;
}

void model_add_sums(struct model *model, int64_t node, const Tfprof__ProfileNode__ExecEntry *entry)
{
    const Tfprof__ExecProfile *source = entry->value;
    int64_t accelerator =
        model_sum_of_times(source->n_accelerator_execs, source->accelerator_execs);
    int64_t cpu = model_sum_of_times(source->n_cpu_execs, source->cpu_execs);
    struct exec_sums sums = {entry->key, {accelerator + cpu, accelerator, cpu, source->run_count}};
    message_for_each (memory, source, memory_execs) {
        sums.figures[FIGURE_REQUESTED] += memory->requested_bytes;
        sums.figures[FIGURE_PEAK] += memory->peak_bytes;
        sums.figures[FIGURE_RESIDUAL] += memory->residual_bytes;
        sums.figures[FIGURE_OUTPUT] += memory->output_bytes;
    }
    arrput(model->nodes[node].sums, sums);
}

void model_finish(struct model *model)
{
    array_sort(model->steps, compare_int64);
    array_for_each (step, model->steps) {
        map_put(&model->step_indexes, step->number, step - model->steps);
        MESSAGE_APPEND(&model->arena, model->root, steps, step->number);
    }
    map_free(&model->exec_profiles);
    message_for_each (node, model->root, nodes) {
        message_for_each (entry, node->value, execs)
            model_add_sums(model, node->key, entry);
    }
}

const struct model_step *model_find_step(const struct model *model, int64_t number)
{
    int64_t index = map_get(&model->step_indexes, number, NONE);
    return index == NONE ? NULL : &model->steps[index];
}

struct keyed_exec *model_execs_by_start(const struct model_step *step)
{
    struct keyed_exec *execs = NULL;
    array_for_each (exec, step->execs) {
        if (exec->has_time)
            arrput(execs, ((struct keyed_exec){exec->start, exec}));
    }
    array_sort_by_key(execs);
    return execs;
}

const char *model_exec_name(const struct model *model, const struct model_exec *exec)
{
    return exec->node == NONE ? exec->record->node_name : model_node(model, exec->node)->name;
}

bool model_is_work(const struct model *model, const struct model_exec *exec)
{
    enum lane_kind kind = model->lanes[exec->lane].kind;
    if (kind == LANE_COPIES)
        return true;
    return kind == (model->has_lane_kind[LANE_ALL_STREAMS] ? LANE_ALL_STREAMS : LANE_STREAM) &&
           !(model->has_lane_kind[LANE_COPIES] && model_is_copy(model, exec));
}

bool model_is_copy(const struct model *model, const struct model_exec *exec)
{
    return model->lanes[exec->lane].kind == LANE_COPIES ||
           (exec->record && strstr(exec->record->node_name, "MEMCPY"));
}

/* A GPU's allocator is such as "GPU_1_bfc", "gpu_async_1" and, until 2017, "gpu_bfc". But
 * "gpu_host_bfc" and "cuda_host_bfc" have the host's pinned memory. */
int64_t model_allocator_device(const char *allocator)
{
    const char *gpu = strcasestr(allocator, "gpu");
    if (!gpu || strcasestr(allocator, "host"))
        return HOST_DEVICE;
    return (int64_t)MIN(strtoull(gpu + strcspn(gpu, "0123456789"), NULL, 10),
                        (uint64_t)MAX_GPU_NUMBER);
}

int64_t model_sum_of_times(size_t count, Tfprof__ExecProfile__TimesEntry *const *entries)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        message_for_each (tuple, entries[i]->value, times)
            sum += tuple->int64_values[1];
    }
    return sum;
}

int64_t model_output_bytes(const Tfprof__NodeOutput *output)
{
    const Tfprof__AllocationDescription *block =
        output->tensor_description ? output->tensor_description->allocation_description : NULL;
    return block ? MAX(block->allocated_bytes, block->requested_bytes) : 0;
}
