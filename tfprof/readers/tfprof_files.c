#include "tfprof/readers/tfprof_files.h"

#include "profile/inputs/io/input_limits.h"
#include "profile/inputs/io/input_stream.h"
#include "profile/inputs/kineto/trace_kinds.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    BINARY_START_SIZE = 64 << 10,
    TEXT_START_SIZE = 1 << 20,
    FEWEST_FIELDS_TO_TELL = 3,
    FIRST_CAPACITY = 64 << 10,
};

static const struct {
    const ProtobufCMessageDescriptor *type;
    const char *first_words[5]; /* the fields with which its text may start */
} kinds[] = {
    [TFPROF_PROFILE] = {&tfprof__profile_proto__descriptor, {"nodes", "has_trace", "steps"}},
    [TFPROF_RUN_METADATA] = {&tfprof__run_metadata__descriptor,
                             {"step_stats", "cost_graph", "partition_graphs", "function_graphs"}},
    [TFPROF_STEP_STATS] = {&tfprof__step_stats__descriptor, {"dev_stats"}},
    [TFPROF_OP_LOG] = {&tfprof__op_log_proto__descriptor, {"log_entries", "id_to_string"}},
    [TFPROF_GRAPH] = {&tfprof__graph_def__descriptor, {"node", "versions", "library"}},
};

static bool looks_like_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)bytes[i] < ' ' && !(bytes[i] && strchr("\t\n\r", bytes[i])))
            return false;
    }
    return true;
}

static enum tfprof_kind kind_starting_with(const char *word, size_t length)
{
    for (enum tfprof_kind kind = 0; kind < TFPROF_NO_KIND; kind++) {
        for (const char *const *name = kinds[kind].first_words; *name; name++) {
            if (strlen(*name) == length && memcmp(*name, word, length) == 0)
                return kind;
        }
    }
    return TFPROF_NO_KIND;
}

/* Settings in YAML have keys such as "steps" and "nodes" too, but open no message with them. */
static enum tfprof_kind kind_of_text(const char *text)
{
    const char *word, *rest;
    size_t length = proto_first_word(text, &word);
    enum tfprof_kind kind = kind_starting_with(word, length);
    if (kind == TFPROF_NO_KIND)
        return kind;
    proto_first_word(word + length, &rest);
    if (*rest == ':')
        proto_first_word(rest + 1, &rest);
    if (*rest == '[')
        proto_first_word(rest + 1, &rest);
    return *rest == '{' || *rest == '<' ? kind : TFPROF_NO_KIND;
}

static struct proto_reading try_reading(const char *bytes, size_t size, enum tfprof_kind kind,
                                        bool is_in_text)
{
    struct obstack arena;
    arena_open(&arena);
    struct proto_reading trial = {&arena, bytes, size, .is_trial = true};
    ProtobufCMessage *message = message_new(&arena, kinds[kind].type);
    if (is_in_text)
        proto_read_text(&trial, message, false);
    else
        proto_read_wire(&trial, message);
    arena_close(&arena);
    trial.arena = NULL;
    return trial;
}

/* Binary protos do not name their type, so it is the one that makes sense of the most fields. */
static enum tfprof_kind kind_of_binary(const char *bytes, size_t size)
{
    enum tfprof_kind best = TFPROF_NO_KIND;
    int64_t most = FEWEST_FIELDS_TO_TELL - 1;
    for (enum tfprof_kind kind = 0; kind < TFPROF_NO_KIND; kind++) {
        int64_t fields = try_reading(bytes, size, kind, false).fields_read;
        if (fields > most) {
            most = fields;
            best = kind;
        }
    }
    return best;
}

/* Finds the first line that opens one of the messages at its margin. A zero follows `text`. */
static struct tfprof_form find_text(const char *text, size_t size)
{
    const char *line = text;
    enum tfprof_kind kind = kind_of_text(text);
    if (kind != TFPROF_NO_KIND)
        return (struct tfprof_form){kind, .is_text = true};
    while (kind == TFPROF_NO_KIND && *(line += strcspn(line, "\r\n")) && *++line) {
        if (kind_starting_with(line, strspn(line, "abcdefghijklmnopqrstuvwxyz_")) != TFPROF_NO_KIND)
            kind = kind_of_text(line);
    }
    size_t start = line - text;
    /* What is before that line may be fields of the same profile, such as `has_trace: true`. */
    if (kind == TFPROF_PROFILE && try_reading(text, size, kind, true).at > start)
        return (struct tfprof_form){kind, .is_text = true};
    if (kind == TFPROF_NO_KIND || memmem(text, start, MEMORY_LOG_MARK, strlen(MEMORY_LOG_MARK)) ||
        try_reading(line, size - start, kind, true).fields_read < FEWEST_FIELDS_TO_TELL)
        return (struct tfprof_form){TFPROF_NO_KIND, .is_text = true};
    return (struct tfprof_form){kind, true, .start = start};
}

struct tfprof_form tfprof_form_of(const char *path)
{
    if (trace_peek(path).writer == TRACE_OF_TENSORFLOW)
        return (struct tfprof_form){TFPROF_STEP_STATS, .is_timeline = true};
    struct input_stream *stream = input_stream_open(path);
    char *start = must_malloc(TEXT_START_SIZE + 1);
    size_t size = input_stream_read(stream, start, BINARY_START_SIZE);
    start[size] = '\0';
    bool is_binary = !looks_like_text(start, size) && kind_of_text(start) == TFPROF_NO_KIND;
    struct tfprof_form form = {.kind = is_binary ? kind_of_binary(start, size) : TFPROF_NO_KIND};
    if (form.kind == TFPROF_NO_KIND) {
        /* A log's colours and progress bars are control characters too. */
        size += input_stream_read(stream, start + size, TEXT_START_SIZE - size);
        start[size] = '\0';
        form = find_text(start, size);
        form.is_text = form.kind != TFPROF_NO_KIND || !is_binary;
    }
    free(start);
    input_stream_close(stream);
    return form;
}

struct content {
    char *bytes; /* followed by a zero, unless it is mapped */
    size_t size;
    bool is_mapped;
};

static int refuse_size(const char *path, struct error *error)
{
    return error_set(error, -EFBIG, "%s: over protobuf's limit of 2 GiB", path);
}

/* The caller frees the bytes, also after an error. */
static int copy_content(struct input_stream *stream, const char *path, struct content *content,
                        struct error *error)
{
    size_t capacity = MAX(input_stream_plain_size(stream) + 1, FIRST_CAPACITY);
    for (;; capacity = MIN(2 * capacity, (size_t)INPUT_MAX_PROTO_SIZE + 1)) {
        char *larger = realloc(content->bytes, capacity + 1);
        if (!larger)
            return error_set(error, -ENOMEM, "%s: out of memory after %zu bytes", path,
                             content->size);
        content->bytes = larger;
        content->size +=
            input_stream_read(stream, larger + content->size, capacity - content->size);
        larger[content->size] = '\0';
        if (content->size < capacity)
            return input_stream_check(stream, error);
        if (content->size > INPUT_MAX_PROTO_SIZE)
            return refuse_size(path, error);
    }
}

/* Copying a large file costs a tenth of reading it. A text needs a zero after it, so is copied. */
static int get_content(const struct tfprof_file *file, struct content *content, struct error *error)
{
    struct input_stream *stream = input_stream_open(file->path);
    int64_t size = input_stream_plain_size(stream);
    *content = (struct content){0};
    int status = 0;
    if (size > INPUT_MAX_PROTO_SIZE)
        status = refuse_size(file->path, error);
    else if (size && !file->form.is_text && (content->bytes = input_stream_map(stream)))
        *content = (struct content){content->bytes, size, .is_mapped = true};
    else
        status = copy_content(stream, file->path, content, error);
    input_stream_close(stream);
    return status;
}

static size_t line_at(const struct proto_reading *reading)
{
    size_t line = 1;
    for (size_t i = 0; i < reading->at && i + 1 < reading->size; i++)
        line += reading->bytes[i] == '\n';
    return line;
}

int tfprof_file_parse(const struct tfprof_file *file, struct model *model, void **message,
                      char ***warnings, struct error *error)
{
    *message = message_new(&model->arena, kinds[file->form.kind].type);
    struct content content;
    int status = get_content(file, &content, error);
    bool is_text = file->form.is_text;
    const char *type = kinds[file->form.kind].type->short_name;
    struct proto_reading reading = {&model->arena, content.bytes, content.size,
                                    .at = MIN(file->form.start, content.size)};
    if (!status && reading.at)
        arrput(*warnings, must_format("%s: the %s starts at line %zu; what is before is skipped",
                                      file->path, type, line_at(&reading)));
    if (content.is_mapped && file->form.kind == TFPROF_PROFILE)
        reading.deferred = &tfprof__profile_node__exec_entry__descriptor;
    if (!status && !(is_text ? proto_read_text(&reading, *message, false)
                             : proto_read_wire(&reading, *message)))
        status = error_set(error, -EBADMSG, "%s: broken %s at %s %zu: %s", file->path, type,
                           is_text ? "line" : "byte", is_text ? line_at(&reading) : reading.at,
                           reading.fault);
    if (reading.deferred)
        model->packed = reading;
    else if (content.is_mapped)
        munmap(content.bytes, content.size);
    else
        free(content.bytes);
    return status;
}
