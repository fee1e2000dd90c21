#include "cli/exporters/tfprof.h"

#include "cli/exporters/output.h"
#include "cli/render/text.h"
#include "profile/accounting.h"
#include "proto/tfprof.pb-c.h"

#include <inttypes.h>
#include <obstack.h>

#define obstack_chunk_alloc must_malloc
#define obstack_chunk_free free

/* An ExecProfile being filled, with the exact sums behind its rounded ones. */
struct execution {
    Tfprof__ExecProfile *message;
    int64_t node, device;
    int64_t host_ns, accelerator_ns;
};

struct builder {
    const struct profile *profile;
    struct obstack arena; /* owns every message */
    Tfprof__ProfileProto root;
    struct map node_entries;  /* by node and device */
    struct map device_counts; /* by node */
    /* For the step in hand. */
    struct execution *executions;
    struct map execution_indexes;
    int64_t step, time_offset;
};

#define NEW(builder, descriptor) new_message(builder, &tfprof__##descriptor##__descriptor)

static void *new_message(struct builder *builder, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = obstack_alloc(&builder->arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* A repeated field doubles in the arena whenever its length reaches a power of two. */
#define APPEND(builder, message, field, value)                                                     \
    do {                                                                                           \
        (message)->field =                                                                         \
            make_room(builder, (message)->field, (message)->n_##field, sizeof(*(message)->field)); \
        (message)->field[(message)->n_##field++] = (value);                                        \
    } while (0)

static void *make_room(struct builder *builder, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = obstack_alloc(&builder->arena, MAX(2 * count, 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

static char *copy_text(struct builder *builder, char *text)
{
    char *copy = obstack_copy0(&builder->arena, text, strlen(text));
    free(text);
    return copy;
}

static char *device_name(struct builder *builder, int64_t device, const char *suffix)
{
    return copy_text(builder, must_format("/job:localhost/replica:0/task:%" PRId64 "/device:%s%s",
                                          MAX(builder->profile->process.rank, 0),
                                          text_device(device).text, suffix));
}

/* tfprof keeps a node on one device, so one that ran on several becomes a node for each. */
static Tfprof__ProfileNode *node_of(struct builder *builder, int64_t node, int64_t device)
{
    int64_t index = map_get(&builder->node_entries, pair_key(node, device), NONE);
    if (index != NONE)
        return builder->root.nodes[index]->value;
    map_put(&builder->node_entries, pair_key(node, device), (int64_t)builder->root.n_nodes);

    const struct profile *profile = builder->profile;
    bool is_split = map_get(&builder->device_counts, node, 0) > 1;
    Tfprof__ProfileNode *message = NEW(builder, profile_node);
    message->id = (int64_t)builder->root.n_nodes;
    message->name = copy_text(builder, must_format("%s%s%s", profile_node_name(profile, node),
                                                   is_split ? "@" : "",
                                                   is_split ? text_device(device).text : ""));
    message->op =
        copy_text(builder, must_format("%s", profile_text(profile, profile->nodes[node].op)));
    message->canonical_device = device_name(builder, device, "");
    message->host_device = device_name(builder, HOST_DEVICE, "");
    APPEND(builder, message, op_types, message->op);

    Tfprof__ProfileProto__NodeEntry *entry = NEW(builder, profile_proto__node_entry);
    entry->key = message->id;
    entry->value = message;
    APPEND(builder, &builder->root, nodes, entry);
    return message;
}

static struct execution *execution_of(struct builder *builder, int64_t node, int64_t device)
{
    int64_t index = map_get(&builder->execution_indexes, pair_key(node, device), NONE);
    if (index != NONE)
        return &builder->executions[index];
    Tfprof__ProfileNode *owner = node_of(builder, node, device);
    Tfprof__ProfileNode__ExecEntry *entry = NEW(builder, profile_node__exec_entry);
    entry->key = builder->step;
    entry->value = NEW(builder, exec_profile);
    APPEND(builder, entry->value, devices, owner->canonical_device);
    APPEND(builder, owner, execs, entry);
    map_put(&builder->execution_indexes, pair_key(node, device), arrlen(builder->executions));
    arrput(builder->executions, ((struct execution){entry->value, node, device, 0, 0}));
    return &arrlast(builder->executions);
}

/* Never zero, which tfprof takes for no time at all. */
static int64_t micros_at(const struct builder *builder, int64_t time)
{
    return MAX(time / 1000 + builder->time_offset / 1000, 1);
}

static void cover(Tfprof__ExecProfile *message, int64_t start, int64_t end)
{
    message->all_start_micros =
        message->all_start_micros ? MIN(message->all_start_micros, start) : start;
    message->latest_end_micros = MAX(message->latest_end_micros, end);
}

static void add_time(struct builder *builder, struct execution *execution, bool on_accelerator,
                     int64_t start, int64_t duration)
{
    Tfprof__ExecProfile *message = execution->message;
    if (!(on_accelerator ? message->n_accelerator_execs : message->n_cpu_execs)) {
        Tfprof__ExecProfile__TimesEntry *entry = NEW(builder, exec_profile__times_entry);
        entry->key = on_accelerator ? device_name(builder, execution->device, "/stream:all")
                                    : message->devices[0];
        entry->value = NEW(builder, exec_time);
        if (on_accelerator) {
            APPEND(builder, message, accelerator_execs, entry);
            APPEND(builder, message, devices, entry->key);
        } else {
            APPEND(builder, message, cpu_execs, entry);
        }
    }
    /* The remainder is carried, so that the node's total in the step is rounded only once. */
    int64_t *sum = on_accelerator ? &execution->accelerator_ns : &execution->host_ns;
    int64_t micros = rounded_micros(*sum + duration) - rounded_micros(*sum);
    *sum += duration;

    Tfprof__Tuple *tuple = NEW(builder, tuple);
    APPEND(builder, tuple, int64_values, micros_at(builder, start));
    APPEND(builder, tuple, int64_values, micros);
    Tfprof__ExecTime *times =
        (on_accelerator ? message->accelerator_execs : message->cpu_execs)[0]->value;
    APPEND(builder, times, times, tuple);
    cover(message, tuple->int64_values[0], tuple->int64_values[0] + micros);
}

/* What the device had allocated at each run's end. */
static int64_t *bytes_in_use(const struct detail *step, const struct shares *shares)
{
    int64_t *in_use = must_calloc(arrlen(shares->all), sizeof(*in_use));
    for (int64_t i = 0; i < arrlen(step->blocks); i++) {
        int64_t share = shares->of_block[i];
        if (share != NONE && step->blocks[i].time <= step->runs[shares->all[share].run].end)
            in_use[share] = step->blocks[i].allocated;
    }
    return in_use;
}

static void add_share(struct builder *builder, const struct run *run, const struct share *share,
                      int64_t in_use)
{
    struct execution *execution = execution_of(builder, run->node, share->device);
    if (share->has_host_time) {
        execution->message->run_count += !run->is_continued;
        add_time(builder, execution, false, run->start, run->host_ns);
    }
    if (!share->requested_bytes)
        return;
    Tfprof__ExecMemory *memory = NEW(builder, exec_memory);
    memory->memory_micros = micros_at(builder, run->end);
    memory->requested_bytes = share->requested_bytes;
    memory->peak_bytes = share->peak_bytes;
    memory->residual_bytes = share->residual_bytes;
    memory->output_bytes = share->residual_bytes - share->persistent_bytes;
    memory->allocator_bytes_in_use = in_use;
    APPEND(builder, execution->message, memory_execs, memory);
    cover(execution->message, memory->memory_micros, memory->memory_micros);
}

static void add_step(struct builder *builder, const struct detail *step)
{
    struct shares shares = shares_compute(step);
    int64_t *in_use = bytes_in_use(step, &shares);
    array_for_each (share, shares.all)
        add_share(builder, &step->runs[share->run], share, in_use[share - shares.all]);
    array_for_each (work, step->work) {
        if (work->run != NONE)
            add_time(builder, execution_of(builder, step->runs[work->run].node, work->device), true,
                     work->start, work->end - work->start);
    }
    array_for_each (block, step->blocks) {
        if (shares.of_block[block - step->blocks] == NONE)
            continue;
        Tfprof__AllocationRecord *record = NEW(builder, allocation_record);
        record->alloc_micros = micros_at(builder, block->time);
        record->alloc_bytes = block->bytes;
        Tfprof__ExecProfile *message =
            execution_of(builder, step->runs[block->run].node, block->device)->message;
        APPEND(builder, message, allocations, record);
    }
    free(in_use);
    shares_free(&shares);
    arrfree(builder->executions);
    map_free(&builder->execution_indexes);
    APPEND(builder, &builder->root, steps, builder->step);
}

static void count_devices(struct builder *builder)
{
    struct map seen = {0};
    array_for_each (figures, builder->profile->node_totals) {
        if (!map_get(&seen, pair_key(figures->node, figures->device), false))
            map_put(&builder->device_counts, figures->node,
                    map_get(&builder->device_counts, figures->node, 0) + 1);
        map_put(&seen, pair_key(figures->node, figures->device), true);
    }
    map_free(&seen);
}

static int write_message(const char *path, const Tfprof__ProfileProto *root, struct error *error)
{
    struct output output;
    int status = output_open(&output, path, error);
    if (status)
        return status;
    uint8_t *bytes = must_realloc(NULL, tfprof__profile_proto__get_packed_size(root));
    output_write(&output, bytes, tfprof__profile_proto__pack(root, bytes));
    free(bytes);
    return output_close(&output, error);
}

int tfprof_write(const char *path, const struct profile *profile, const struct detail *only,
                 int64_t **steps, struct error *error)
{
    struct builder builder = {.profile = profile,
                              .root = TFPROF__PROFILE_PROTO__INIT,
                              .time_offset = profile->process.base_time};
    obstack_begin(&builder.arena, 1 << 20);
    count_devices(&builder);
    array_for_each (step, profile->kept) {
        builder.step = profile_detail_number(profile, step);
        /* A trace can repeat a step's number, but a map cannot. */
        if ((only ? step != only : step->header.reasons & KEEP_UNFINISHED) ||
            step->header.is_partial || profile_kept_step(profile, builder.step) != step)
            continue;
        add_step(&builder, step);
        arrput(*steps, builder.step);
    }
    int status = write_message(path, &builder.root, error);
    obstack_free(&builder.arena, NULL);
    map_free(&builder.node_entries);
    map_free(&builder.device_counts);
    return status;
}
