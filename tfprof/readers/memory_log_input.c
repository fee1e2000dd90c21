/* This reads a TensorFlow memory log into a profile. It scans a job's output for the marks of
 * records, in pieces, so size is no limit. Each allocation becomes a block inside a short span of
 * its holder, and goes through the reducer like any imported event. */
#include "profile/base/decimal.h"
#include "profile/inputs/import/import_events.h"
#include "profile/inputs/io/input_limits.h"
#include "profile/inputs/io/input_stream.h"
#include "proto/memory_log.pb-c.h"
#include "tfprof/readers/readers.h"

#include <errno.h>
#include <time.h>

#define DIGITS "0123456789"

enum {
    THREAD = 1,
    LONGEST_PREFIX = 1024,
    LONGEST_RECORD = 1 << 20,
    CAPACITY = 4 * LONGEST_RECORD,
};

struct scanner {
    struct input_stream *stream;
    struct progress progress;
    char *buffer;
    char *next, *end; /* what is unread in the buffer; a zero follows it */
    bool is_at_end;   /* the stream has no more than that */
    int64_t buffer_offset, lines_before_buffer;
    int64_t gap_start; /* the offset of the last record's end */
};

static int64_t count_lines(const char *from, const char *end)
{
    int64_t count = 0;
    for (; (from = memchr(from, '\n', end - from)); from++)
        count++;
    return count;
}

static void refill(struct scanner *text)
{
    size_t behind = MIN(text->next - text->buffer, LONGEST_PREFIX);
    char *first = text->next - behind;
    size_t kept = text->end - first;
    text->lines_before_buffer += count_lines(text->buffer, first);
    text->buffer_offset += first - text->buffer;
    memmove(text->buffer, first, kept);
    size_t size = kept + input_stream_read(text->stream, text->buffer + kept, CAPACITY - kept);
    text->is_at_end = size < CAPACITY;
    text->next = text->buffer + behind;
    text->end = text->buffer + size;
    *text->end = '\0';
    input_stream_tell_progress(text->stream, &text->progress);
}

/* Moves to just after the next mark. Returns false at the end, or if the last record is more than
 * INPUT_MAX_GAP bytes back. */
static bool find_mark(struct scanner *text)
{
    size_t length = strlen(MEMORY_LOG_MARK);
    for (;; refill(text)) {
        char *mark = memmem(text->next, text->end - text->next, MEMORY_LOG_MARK, length);
        if (mark && (text->is_at_end || text->end - mark > LONGEST_RECORD)) {
            text->next = mark + length;
            return true;
        }
        text->next = mark ? mark : text->end - MIN(length, (size_t)(text->end - text->next));
        if (text->is_at_end ||
            text->buffer_offset + (text->next - text->buffer) - text->gap_start > INPUT_MAX_GAP)
            return false;
    }
}

/* Returns a line's time stamp in nanoseconds, or 0 if none is finer than seconds. It has one of
 * these forms, with anything before it:
 * "2026-12-25 03:02:26.680074:", "I1225 03:02:26.680074" or "I0000 00:00:1798167746.680074". */
static int64_t time_before(const char *line, const char *mark)
{
    for (const char *colon = line; (colon = memchr(colon, ':', mark - colon)); colon++) {
        struct tm date = {.tm_year = 70, .tm_mday = 1};
        const char *seconds = colon + strlen(":00:");
        int64_t ns;
        if (colon - line < 2 || !strptime(colon - 2, "%H:%M:", &date) ||
            !decimal_parse(seconds, strspn(seconds, DIGITS "."), 9, &ns) ||
            ns >= MODEL_MAX_MICROS * 1000)
            continue;
        if (seconds[strspn(seconds, DIGITS)] != '.')
            continue;
        struct tm dated = date;
        if ((colon - line >= 13 && strptime(colon - 13, "%Y-%m-%d %H", &dated)) ||
            (dated = date, colon - line >= 7 && strptime(colon - 7, "%m%d %H", &dated)))
            date = dated;
        return date.tm_year < 70 || date.tm_year > 140 ? 0 : timegm(&date) * SECOND_NS + ns;
    }
    return 0;
}

/* Returns the time stamp before the latest mark, on its line. */
static int64_t time_of_mark(const struct scanner *text)
{
    const char *mark = text->next - strlen(MEMORY_LOG_MARK);
    const char *line = text->buffer + MAX(MAX(text->gap_start - text->buffer_offset, 0),
                                          mark - text->buffer - LONGEST_PREFIX);
    /* A progress bar ends its lines with a carriage return alone. */
    for (const char *ending = "\n\r"; *ending; ending++) {
        const char *found = memrchr(line, *ending, mark - line);
        line = found ? found + 1 : line;
    }
    return time_before(line, mark);
}

static int64_t line_number(const struct scanner *text)
{
    return text->lines_before_buffer + count_lines(text->buffer, text->next) + 1;
}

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

/* A log's step ids need not rise, but a profile's step numbers must. */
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

/* Each allocator counts its own ids, so a block's address is made from both. */
static int64_t address_of(struct importer *importer, const char *allocator, int64_t id)
{
    return (int64_t)((uint64_t)strings_add_text(&importer->profile->strings, allocator) << 44 ^ id);
}

static void add_block(struct importer *importer, const char *allocator, int64_t address,
                      int64_t bytes)
{
    int64_t device = model_allocator_device(allocator);
    int64_t in_use = map_add(&importer->in_use, device, bytes);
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

static void allocate_tensor(struct importer *importer, const Tfprof__MemoryLogTensorAllocation *log)
{
    const Tfprof__AllocationDescription *block =
        log->tensor ? log->tensor->allocation_description : NULL;
    if (block)
        allocate(importer, log->kernel_name, block->allocator_name, block->allocation_id,
                 MIN(block->allocated_bytes, block->requested_bytes) < 0
                     ? -1
                     : MAX(block->allocated_bytes, block->requested_bytes));
}

/* A MemoryLogTensorOutput changes nothing, since its block has had a line of its own. */
static void apply(struct importer *importer, const ProtobufCMessageDescriptor *type,
                  const void *record)
{
    if (type == &tfprof__memory_log_step__descriptor) {
        begin_step(importer, ((const Tfprof__MemoryLogStep *)record)->step_id);
    } else if (type == &tfprof__memory_log_tensor_allocation__descriptor) {
        allocate_tensor(importer, record);
    } else if (type == &tfprof__memory_log_tensor_deallocation__descriptor) {
        const Tfprof__MemoryLogTensorDeallocation *log = record;
        release(importer, log->allocator_name, log->allocation_id);
    } else if (type == &tfprof__memory_log_raw_allocation__descriptor) {
        const Tfprof__MemoryLogRawAllocation *log = record;
        allocate(importer, log->operation, log->allocator_name, log->allocation_id, log->num_bytes);
    } else if (type == &tfprof__memory_log_raw_deallocation__descriptor) {
        const Tfprof__MemoryLogRawDeallocation *log = record;
        if (!log->deferred)
            release(importer, log->allocator_name, log->allocation_id);
    }
}

static const ProtobufCMessageDescriptor *const record_types[] = {
    &tfprof__memory_log_step__descriptor,
    &tfprof__memory_log_tensor_allocation__descriptor,
    &tfprof__memory_log_tensor_deallocation__descriptor,
    &tfprof__memory_log_tensor_output__descriptor,
    &tfprof__memory_log_raw_allocation__descriptor,
    &tfprof__memory_log_raw_deallocation__descriptor,
    NULL,
};

/* Each record is later than the last. Without stamps they are a microsecond apart, so that an
 * export keeps their order. */
static void move_clock(struct importer *importer, int64_t stamp)
{
    importer->profile->recording.lacks_times |= !stamp;
    importer->first_stamp = importer->records ? importer->first_stamp : stamp;
    importer->last_stamp = stamp;
    importer->time = MAX(importer->time + (stamp ? 1 : 1000), stamp);
}

/* Returns false after a fault. The mark alone, as in a command that looks for it, is no record. */
static bool add_record(struct importer *importer, struct scanner *text,
                       struct proto_reading *reading)
{
    /* A log that was copied from a web page may have no-break spaces. */
    const char *word = reading->bytes + strspn(reading->bytes, " \t\r\n\u00a0");
    const ProtobufCMessageDescriptor *const *type = record_types;
    while (*type && strncmp(word, (*type)->short_name, strlen((*type)->short_name)) != 0)
        type++;
    if (!*type)
        return true;
    reading->at = word + strlen((*type)->short_name) - reading->bytes;
    ProtobufCMessage *record = message_new(&importer->arena, *type);
    bool is_sound = proto_read_text(reading, record, true);
    if (is_sound) {
        move_clock(importer, time_of_mark(text));
        importer->records++;
        apply(importer, *type, record);
        text->next += reading->at;
        text->gap_start = text->buffer_offset + (text->next - text->buffer);
    }
    obstack_free(&importer->arena, record);
    return is_sound;
}

static int report_fault(const struct importer *importer, const struct scanner *text,
                        const struct proto_reading *reading, struct error *error)
{
    int status = input_stream_check(text->stream, error);
    if (status && status != -ENODATA)
        return status;
    bool ran_out = reading->at >= reading->size;
    return error_set(error, ran_out && text->is_at_end && importer->records ? -ENODATA : -EBADMSG,
                     "%s: broken memory log at line %lld: %s", importer->profile->origin,
                     (long long)line_number(text),
                     ran_out && !text->is_at_end ? "a record is over the limit of 1 MiB"
                                                 : reading->fault);
}

/* Returns -ENODATA if the log is cut short after some records. */
static int read_records(struct importer *importer, struct scanner *text, struct error *error)
{
    const char *path = importer->profile->origin;
    while (find_mark(text)) {
        struct proto_reading reading = {&importer->arena, text->next,
                                        .size = text->end - text->next};
        if (!add_record(importer, text, &reading))
            return report_fault(importer, text, &reading, error);
        if (importer->fault)
            return error_set(error, -ERANGE, "%s: impossible memory log at line %lld: %s", path,
                             (long long)line_number(text), importer->fault);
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
                     path, (int)(INPUT_MAX_GAP / MEBIBYTE), (long long)line_number(text));
}

int memory_log_input_load(const char *path, const struct reduce_options *options,
                          struct profile **profile, char ***warnings, struct error *error)
{
    struct importer importer = {
        .profile = profile_create_import(path, INPUT_MEMORY_LOG, "TensorFlow"), .open_step = NONE};
    arena_open(&importer.arena);
    struct scanner text = {input_stream_open(path),
                           .progress =
                               progress_between(&options->progress, 0, IMPORT_PARSING_SHARE)};
    text.next = text.end = text.buffer = must_malloc(CAPACITY + 1);
    int status = read_records(&importer, &text, error);
    input_stream_close(text.stream);
    free(text.buffer);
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
