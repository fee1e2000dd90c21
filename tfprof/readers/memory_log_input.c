/* This reads a TensorFlow memory log into a profile. Each allocation becomes a block inside a short
 * span of its holder, and goes through the reducer like any imported event. */
#include "profile/base/overflow.h"
#include "profile/inputs/import/import_events.h"
#include "profile/inputs/io/input_limits.h"
#include "proto/formats.h"
#include "proto/memory_log.pb-c.h"
#include "tfprof/readers/figure_checks.h"
#include "tfprof/readers/memory_log_text.h"
#include "tfprof/tfprof.h"

#include <errno.h>

enum {
    THREAD = 1,
};

struct importer {
    struct profile *profile;
    struct import_events events;
    struct obstack arena;
    int64_t records, time;
    int64_t first_stamp, last_stamp;
    int64_t open_step; /* an index into the ops, or NONE */
    struct map sizes;  /* of live blocks, by address */
    struct map in_use; /* by device */
    int64_t sum_bytes;
    const char *fault; /* of a record that is well formed, but impossible */
};

static struct import_moment moment(const struct importer *importer, int64_t position)
{
    return (struct import_moment){importer->time, (int32_t)position, THREAD};
}

static void end_step(struct importer *importer)
{
    if (importer->open_step != NONE)
        importer->events.ops[importer->open_step].end = importer->time;
}

/* Ids need not rise, and numbers must. */
static void begin_step(struct importer *importer, int64_t id)
{
    end_step(importer);
    int64_t lowest =
        importer->open_step == NONE ? 0 : importer->events.ops[importer->open_step].sequence + 1;
    importer->open_step = arrlen(importer->events.ops);
    struct import_op step = {moment(importer, importer->open_step),
                             .sequence = id < INT32_MAX ? MAX(id, lowest) : lowest,
                             .collective = NONE, .kind = TAPE_SPAN_STEP};
    arrput(importer->events.ops, step);
}

/* Ids count per allocator. */
static int64_t address_of(struct importer *importer, const char *allocator, int64_t id)
{
    return (int64_t)((uint64_t)strings_add_text(&importer->profile->strings, allocator) << 44 ^ id);
}

static void add_block(struct importer *importer, const char *allocator, int64_t address,
                      int64_t bytes)
{
    int64_t device = model_allocator_device(allocator);
    int64_t in_use = map_get(&importer->in_use, device, 0) + bytes;
    map_put(&importer->in_use, device, in_use);
    if (in_use >= MAX_AMOUNT)
        importer->fault = "the live blocks add up to over a petabyte";
    struct import_block block = {moment(importer, arrlen(importer->events.blocks)),
                                 .block = {device, address, bytes, in_use, NONE, 0}};
    arrput(importer->events.blocks, block);
}

static void release(struct importer *importer, const char *allocator, int64_t id)
{
    int64_t address = address_of(importer, allocator, id),
            bytes = map_get(&importer->sizes, address, 0);
    map_remove(&importer->sizes, address);
    if (bytes)
        add_block(importer, allocator, address, -bytes);
}

static void allocate(struct importer *importer, const char *holder, const char *allocator,
                     int64_t id, int64_t bytes)
{
    if (!bytes)
        return;
    if (bytes < 0 || bytes >= MODEL_MAX_BYTES) {
        importer->fault = "a block has an impossible size";
        return;
    }
    if (!sum_stays_possible(&importer->sum_bytes, bytes))
        importer->fault = INPUT_TOO_MANY_BYTES;
    /* Its free could not be told from any other, so it would seem to last for ever. */
    if (!id) {
        profile_add_loss(importer->profile, "allocations_without_id", 1);
        return;
    }
    release(importer, allocator, id);
    struct import_op op = {moment(importer, arrlen(importer->events.ops)),
                           importer->time + 1,
                           NONE,
                           (int32_t)strings_add_text(&importer->profile->strings, holder),
                           .collective = NONE,
                           .kind = TAPE_SPAN_GRAPH_HOLDER};
    arrput(importer->events.ops, op);
    map_put(&importer->sizes, address_of(importer, allocator, id), bytes);
    add_block(importer, allocator, address_of(importer, allocator, id), bytes);
}

static void on_step(struct importer *importer, const void *record)
{
    begin_step(importer, ((const Tfprof__MemoryLogStep *)record)->step_id);
}

static void on_tensor(struct importer *importer, const void *record)
{
    const Tfprof__MemoryLogTensorAllocation *log = record;
    const Tfprof__AllocationDescription *block =
        log->tensor ? log->tensor->allocation_description : NULL;
    if (block)
        allocate(importer, log->kernel_name, block->allocator_name, block->allocation_id,
                 MIN(block->allocated_bytes, block->requested_bytes) < 0
                     ? -1
                     : MAX(block->allocated_bytes, block->requested_bytes));
}

static void on_tensor_free(struct importer *importer, const void *record)
{
    const Tfprof__MemoryLogTensorDeallocation *log = record;
    release(importer, log->allocator_name, log->allocation_id);
}

static void on_raw(struct importer *importer, const void *record)
{
    const Tfprof__MemoryLogRawAllocation *log = record;
    allocate(importer, log->operation, log->allocator_name, log->allocation_id, log->num_bytes);
}

static void on_raw_free(struct importer *importer, const void *record)
{
    const Tfprof__MemoryLogRawDeallocation *log = record;
    if (!log->deferred)
        release(importer, log->allocator_name, log->allocation_id);
}

/* An output changes nothing: its block has had a line of its own. */
static const struct {
    const ProtobufCMessageDescriptor *type;
    void (*add)(struct importer *importer, const void *record);
} kinds[] = {
    {&tfprof__memory_log_step__descriptor, on_step},
    {&tfprof__memory_log_tensor_allocation__descriptor, on_tensor},
    {&tfprof__memory_log_tensor_deallocation__descriptor, on_tensor_free},
    {&tfprof__memory_log_tensor_output__descriptor, NULL},
    {&tfprof__memory_log_raw_allocation__descriptor, on_raw},
    {&tfprof__memory_log_raw_deallocation__descriptor, on_raw_free},
};

/* Records keep their order, and without stamps also in an export, which counts microseconds. */
static void move_clock(struct importer *importer, int64_t stamp)
{
    importer->profile->recording.lacks_times |= !stamp;
    importer->first_stamp = importer->records ? importer->first_stamp : stamp;
    importer->last_stamp = stamp;
    importer->time = MAX(importer->time + (stamp ? 1 : 1000), stamp);
}

/* Returns false after a fault. The mark alone, as in a command that looks for it, is no record. */
static bool add_record(struct importer *importer, struct memory_log_text *text,
                       struct proto_reading *reading)
{
    /* A log that was copied from a web page may have no-break spaces. */
    const char *word = reading->bytes + strspn(reading->bytes, " \t\r\n\u00a0");
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) &&
           strncmp(word, kinds[kind].type->short_name, strlen(kinds[kind].type->short_name)) != 0)
        kind++;
    if (kind == COUNT_OF(kinds))
        return true;
    reading->at = word + strlen(kinds[kind].type->short_name) - reading->bytes;
    ProtobufCMessage *record = message_new(&importer->arena, kinds[kind].type);
    bool is_sound = proto_read_text(reading, record, true);
    if (is_sound) {
        move_clock(importer, memory_log_text_time(text));
        importer->records++;
        if (kinds[kind].add)
            kinds[kind].add(importer, record);
        memory_log_text_take(text, reading->at);
    }
    obstack_free(&importer->arena, record);
    return is_sound;
}

static int report_fault(const struct importer *importer, const struct memory_log_text *text,
                        const struct proto_reading *reading, struct error *error)
{
    int status = input_stream_check(text->stream, error);
    if (status && status != -ENODATA)
        return status;
    bool ran_out = reading->at >= reading->size;
    return error_set(error, ran_out && text->is_at_end && importer->records ? -ENODATA : -EBADMSG,
                     "%s: broken memory log at line %lld: %s", importer->profile->origin,
                     (long long)memory_log_text_line(text),
                     ran_out && !text->is_at_end ? "a record is over the limit of 1 MiB"
                                                 : reading->fault);
}

/* Returns -ENODATA if the log is cut short after some records. */
static int read_records(struct importer *importer, struct memory_log_text *text,
                        struct error *error)
{
    const char *path = importer->profile->origin;
    while (memory_log_text_find(text)) {
        struct proto_reading reading = {&importer->arena, text->next,
                                        .size = text->end - text->next};
        if (!add_record(importer, text, &reading))
            return report_fault(importer, text, &reading, error);
        if (importer->fault)
            return error_set(error, -ERANGE, "%s: impossible memory log at line %lld: %s", path,
                             (long long)memory_log_text_line(text), importer->fault);
        if (importer->records > INPUT_MAX_EVENTS)
            return error_set(error, -EFBIG, "%s: over the limit of %d records", path,
                             INPUT_MAX_EVENTS);
    }
    int status = input_stream_check(text->stream, error);
    if (!importer->records)
        return status == -ENODATA ? -EBADMSG : status ? status : -ENOMSG;
    if (status || text->is_at_end)
        return status;
    return error_set(error, -EFBIG, "%s: no record within the limit of %d MiB before line %lld",
                     path, (int)(INPUT_MAX_GAP / MEBIBYTE), (long long)memory_log_text_line(text));
}

int memory_log_input_load(const char *path, const struct reduce_options *options,
                          struct profile **profile, char ***warnings, struct error *error)
{
    struct importer importer = {
        .profile = profile_create_import(path, INPUT_MEMORY_LOG, "TensorFlow"), .open_step = NONE};
    arena_open(&importer.arena);
    struct memory_log_text text;
    memory_log_text_open(&text, path,
                         progress_between(&options->progress, 0, IMPORT_PARSING_SHARE));
    int status = read_records(&importer, &text, error);
    memory_log_text_close(&text);
    if (status == -ENODATA) {
        arrput(*warnings, must_format("%s; the %lld records before that are read", error->text,
                                      (long long)importer.records));
        profile_add_loss(importer.profile, IMPORT_LOST_END, 1);
        status = 0;
    }
    importer.profile->recording.lacks_times |= importer.last_stamp <= importer.first_stamp;
    importer.time++;
    end_step(&importer);
    if (status)
        profile_free(importer.profile);
    else
        import_events_reduce(&importer.events, importer.profile, options);
    *profile = status ? NULL : importer.profile;
    import_events_free(&importer.events);
    arena_close(&importer.arena);
    map_free(&importer.sizes);
    map_free(&importer.in_use);
    return status;
}
