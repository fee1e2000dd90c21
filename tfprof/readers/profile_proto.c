/* This reads a ProfileProto, from before or after December 2017, into a model. Its nodes are taken
 * as they are, and the times in its ExecProfiles become execs again. */
#include "tfprof/readers/readers.h"

#include <errno.h>

/* Until December 2017 an ExecProfile had the bytes of its first exec as fields of its own. */
static void bring_up_to_date(struct obstack *arena, Tfprof__ExecProfile *exec_profile)
{
    Tfprof__ExecProfile old = *exec_profile;
    tfprof__exec_profile__init(exec_profile);
    memcpy(exec_profile, &old, offsetof(Tfprof__ExecProfile, requested_bytes));
    if (!old.n_allocations) {
        message_for_each (allocation, &old, old_allocations) {
            message_for_each (record, allocation, allocation_records)
                MESSAGE_APPEND(arena, exec_profile, allocations, record);
        }
    }
    if (old.n_memory_execs || !(old.memory_intialized || old.requested_bytes || old.peak_bytes ||
                                old.residual_bytes || old.output_bytes))
        return;
    Tfprof__ExecMemory *memory = MESSAGE_ADD(arena, exec_profile, memory_execs);
    memory->memory_micros = old.latest_end_micros;
    memory->host_temp_bytes = old.host_temp_bytes;
    memory->host_persistent_bytes = old.host_persistent_bytes;
    memory->accelerator_temp_bytes = old.accelerator_temp_bytes;
    memory->accelerator_persistent_bytes = old.accelerator_persistent_bytes;
    memory->requested_bytes = old.requested_bytes;
    memory->peak_bytes = old.peak_bytes;
    memory->residual_bytes = old.residual_bytes;
    memory->output_bytes = old.output_bytes;
    memory->allocator_bytes_in_use = old.allocator_bytes_in_use;
    memory->n_output_memory = old.n_output_memory;
    memory->output_memory = old.output_memory;
}

static void add_times(struct model *model, struct model_step *step, int64_t node,
                      const Tfprof__ExecProfile__TimesEntry *entry, bool is_host)
{
    int32_t lane = model_lane(model, entry->key);
    message_for_each (tuple, entry->value, times) {
        int64_t start = tuple->int64_values[0], duration = tuple->int64_values[1];
        model_add_exec(step, &(struct model_exec){.node = (int32_t)node,
                                                  .lane = lane,
                                                  .has_time = start > 0,
                                                  .is_counted = is_host,
                                                  .start = start,
                                                  .end = start + MAX(duration, 0),
                                                  .duration = duration});
    }
}

static struct exec_bytes bytes_of(const Tfprof__ExecMemory *memory)
{
    int64_t persistent = memory->host_persistent_bytes + memory->accelerator_persistent_bytes;
    return (struct exec_bytes){memory->requested_bytes,
                               memory->peak_bytes,
                               memory->residual_bytes,
                               memory->output_bytes,
                               memory->host_temp_bytes + memory->accelerator_temp_bytes,
                               persistent,
                               persistent,
                               memory->allocator_bytes_in_use};
}

/* The host execs from `first` on are this node's, in the order of their ExecMemory. */
static void add_bytes(struct model *model, struct model_step *step, int64_t node,
                      const Tfprof__ExecProfile *exec_profile, int64_t first)
{
    message_for_each (memory, exec_profile, memory_execs) {
        if (first == arrlen(step->execs)) {
            int32_t lane = model_lane(model, model_node(model, node)->canonical_device);
            struct model_exec added = {(int32_t)node, .lane = lane};
            added.start = added.end = memory->memory_micros;
            model_add_exec(step, &added);
        }
        struct model_exec *exec = &step->execs[first++];
        exec->has_bytes = true;
        exec->bytes = bytes_of(memory);
        exec->sampled = memory->memory_micros > 0 ? memory->memory_micros : exec->end;
    }
}

/* An allocation is of the last exec to have started. A free may be of any, and goes by the exec of
 * the allocation before it. */
static void add_allocations(const struct model *model, struct model_step *step,
                            const Tfprof__ExecProfile *exec_profile, int64_t exec)
{
    message_for_each (record, exec_profile, allocations) {
        if (exec == arrlen(step->execs))
            break;
        while (record->alloc_bytes > 0 && exec + 1 < arrlen(step->execs) &&
               step->execs[exec + 1].start <= record->alloc_micros)
            exec++;
        struct model_allocation allocation = {
            record->alloc_micros, model->lanes[step->execs[exec].lane].device, record->alloc_bytes,
            step->execs[exec].node, (int32_t)exec};
        arrput(step->allocations, allocation);
    }
}

/* Returns what is wrong, or NULL. `first` becomes the index of its first host exec. */
static const char *add_exec_profile(struct model *model, struct obstack *arena, int64_t node,
                                    Tfprof__ProfileNode__ExecEntry *entry, int64_t *first)
{
    if (entry->key < 0)
        return "a negative step";
    Tfprof__ExecProfile *exec_profile = entry->value;
    struct model_step *step = model_step(model, entry->key);
    bring_up_to_date(arena, exec_profile);
    const char *fault = model_fault_of_exec_profile(model, step, exec_profile);
    if (fault)
        return fault;
    message_for_each (times, exec_profile, accelerator_execs)
        add_times(model, step, node, times, false);
    *first = arrlen(step->execs);
    message_for_each (times, exec_profile, cpu_execs)
        add_times(model, step, node, times, true);
    add_bytes(model, step, node, exec_profile, *first);
    add_allocations(model, step, exec_profile, *first);
    return NULL;
}

static void link_memory(struct model *model, const Tfprof__ProfileNode__ExecEntry *entry,
                        int64_t first)
{
    message_for_each (memory, entry->value, memory_execs)
        model_step(model, entry->key)->execs[first++].memory = memory;
}

/* Returns NULL if the part is broken. */
static Tfprof__ProfileNode__ExecEntry *read_packed(struct model *model, struct obstack *arena,
                                                   const struct proto_part *part)
{
    Tfprof__ProfileNode__ExecEntry *entry = MESSAGE_NEW(arena, tfprof__profile_node__exec_entry);
    entry->value = MESSAGE_NEW(arena, tfprof__exec_profile);
    model->packed.arena = arena;
    bool is_sound = proto_read_part(&model->packed, part, &entry->base);
    model->packed.arena = NULL;
    return is_sound ? entry : NULL;
}

static int add_packed_execs(struct model *model, const char *path, struct error *error)
{
    struct obstack scratch;
    arena_open(&scratch);
    int status = 0;
    for (size_t i = 0; !status && i < model->packed.n_parts; i++) {
        const Tfprof__ProfileNode *node = (const void *)model->packed.parts[i].owner;
        Tfprof__ProfileNode__ExecEntry *entry =
            read_packed(model, &scratch, &model->packed.parts[i]);
        int64_t first = 0;
        const char *fault =
            entry ? add_exec_profile(model, &scratch, node->id, entry, &first) : NULL;
        if (!entry)
            status = error_set(error, -EBADMSG, "%s: broken ProfileProto at byte %zu: %s", path,
                               model->packed.at, model->packed.fault);
        else if (fault)
            status = error_set(error, -EBADMSG, "%s: node \"%s\" has %s", path, node->name, fault);
        else {
            model_add_sums(model, node->id, entry);
            arrput(model->first_host_execs, (int32_t)first);
            obstack_free(&scratch, entry);
        }
    }
    arena_close(&scratch);
    return status;
}

void model_unpack(struct model *model)
{
    for (size_t i = 0; i < model->packed.n_parts; i++) {
        Tfprof__ProfileNode *node = (void *)model->packed.parts[i].owner;
        Tfprof__ProfileNode__ExecEntry *entry =
            read_packed(model, &model->arena, &model->packed.parts[i]);
        if (!entry) /* the file has been written to since */
            continue;
        bring_up_to_date(&model->arena, entry->value);
        link_memory(model, entry, model->first_host_execs[i]);
        MESSAGE_APPEND(&model->arena, node, execs, entry);
    }
    model->packed.n_parts = 0;
}

static int by_position(const void *a, const void *b)
{
    return ORDER((*(Tfprof__ProfileNode__InputEntry *const *)a)->key,
                 (*(Tfprof__ProfileNode__InputEntry *const *)b)->key);
}

/* Turns the node's inputs from the file's ids into indexes. Returns what is wrong, or NULL. */
static const char *link_inputs(struct model *model, int64_t index, const struct map *indexes)
{
    Tfprof__ProfileNode *node = model_node(model, index), old = *node;
    node->n_inputs = node->n_outputs = node->n_src_output_index = 0;
    if (old.n_inputs)
        qsort(old.inputs, old.n_inputs, sizeof(*old.inputs), by_position);
    struct map slots = {0};
    message_for_each (slot, &old, src_output_index)
        map_put(&slots, slot->key, MAX(slot->value, 0));
    const char *fault = NULL;
    message_for_each (input, &old, inputs) {
        int64_t source = map_get(indexes, input->value, NONE);
        if (source == NONE)
            fault = "an input that is no node of the profile";
        else
            model_add_input(model, index, source, (int32_t)map_get(&slots, input->value, 0));
    }
    map_free(&slots);
    return fault;
}

static const char *finish_node(struct model *model, int64_t index, const struct map *indexes)
{
    Tfprof__ProfileNode *node = model_node(model, index), old = *node;
    /* The schema has only a part of any other attribute, so that could not be exported again. */
    node->n_attrs = 0;
    message_for_each (attribute, &old, attrs) {
        if (strcmp(attribute->key, "data_format") == 0)
            MESSAGE_APPEND(&model->arena, node, attrs, attribute);
    }
    const char *fault = link_inputs(model, index, indexes);
    message_for_each (exec_profile, node, execs) {
        int64_t first = 0;
        fault = fault ? fault : add_exec_profile(model, &model->arena, index, exec_profile, &first);
        if (!fault)
            link_memory(model, exec_profile, first);
    }
    return fault;
}

int model_add_profile_proto(struct model *model, Tfprof__ProfileProto *proto, const char *path,
                            struct error *error)
{
    model->root->has_trace = proto->has_trace;
    model->root->miss_accelerator_stream = proto->miss_accelerator_stream;
    message_for_each (text, proto, id_to_string)
        model_add_text(model, text->key, text->value);
    message_for_each (step, proto, steps) {
        if (step >= 0)
            model_step(model, step);
    }
    struct map indexes = {0};
    const char *fault = NULL, *name = NULL;
    for (size_t i = 0; !fault && i < proto->n_nodes; i++) {
        int64_t key = proto->nodes[i]->key;
        name = proto->nodes[i]->value->name;
        if (map_get(&indexes, key, NONE) != NONE ||
            model_adopt_node(model, proto->nodes[i]->value) == NONE)
            fault = "the name or id of another node";
        map_put(&indexes, key, (int64_t)i);
    }
    for (int64_t node = 0; !fault && node < arrlen(model->nodes); node++) {
        name = model_node(model, node)->name;
        fault = finish_node(model, node, &indexes);
    }
    map_free(&indexes);
    int status = fault ? error_set(error, -EBADMSG, "%s: node \"%s\" has %s", path, name, fault)
                       : add_packed_execs(model, path, error);
    return status ? status : model_check_cycles(model, path, error);
}
