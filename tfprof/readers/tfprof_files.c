#include "tfprof/readers/tfprof_files.h"

#include "profile/inputs/io/input_limits.h"
#include "profile/inputs/io/input_stream.h"
#include "proto/formats.h"
#include "tfprof/readers/figure_checks.h"
#include "tfprof/readers/readers.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    FIRST_CAPACITY = 64 << 10
};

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

static int parse(struct model *model, const struct tfprof_file *file, ProtobufCMessage *message,
                 char ***warnings, struct error *error)
{
    struct content content;
    int status = get_content(file, &content, error);
    bool is_text = file->form.is_text;
    const char *type = message->descriptor->short_name;
    struct proto_reading reading = {&model->arena, content.bytes, content.size,
                                    .at = MIN(file->form.start, content.size)};
    if (!status && reading.at)
        arrput(*warnings, must_format("%s: the %s starts at line %zu; what is before is skipped",
                                      file->path, type, line_at(&reading)));
    if (content.is_mapped && file->form.kind == TFPROF_PROFILE)
        reading.put_off = &tfprof__profile_node__exec_entry__descriptor;
    if (!status &&
        !(is_text ? proto_read_text(&reading, message, false) : proto_read_wire(&reading, message)))
        status = error_set(error, -EBADMSG, "%s: broken %s at %s %zu: %s", file->path, type,
                           is_text ? "line" : "byte", is_text ? line_at(&reading) : reading.at,
                           reading.fault);
    if (reading.put_off)
        model->packed = reading;
    else if (content.is_mapped)
        munmap(content.bytes, content.size);
    else
        free(content.bytes);
    return status;
}

static int add_file(struct model *model, const struct tfprof_file *file, int64_t position,
                    char ***warnings, struct error *error)
{
    int64_t step = file->step == NONE ? position : file->step;
    if (file->form.is_timeline)
        return tensorflow_timeline_read(model, step, file->path, warnings, error);
    void *message = message_new(&model->arena, tfprof_type_of(file->form.kind));
    int status = parse(model, file, message, warnings, error);
    if (status)
        return status;
    if (file->form.kind == TFPROF_PROFILE)
        return model_add_profile_proto(model, message, file->path, error);
    if (file->form.kind == TFPROF_GRAPH)
        return model_add_graph(model, message, file->path, error);
    if (file->form.kind == TFPROF_OP_LOG) {
        model_add_op_log(model, message);
        return 0;
    }
    Tfprof__StepStats *stats = file->form.kind == TFPROF_STEP_STATS
                                   ? message
                                   : ((Tfprof__RunMetadata *)message)->step_stats;
    if (!stats || !stats->n_dev_stats)
        return error_set(error, -ENODATA,
                         "%s has no step_stats; record it with trace_level=FULL_TRACE", file->path);
    return model_add_step_stats(model, step, stats, file->path, error);
}

static int check_company(const struct tfprof_file *files, struct error *error)
{
    const struct tfprof_file *timeline = NULL, *metadata = NULL;
    array_for_each (file, files) {
        if (tfprof_has_steps(file->form.kind))
            *(file->form.is_timeline ? &timeline : &metadata) = file;
        if (timeline && metadata)
            return error_set(error, -EINVAL,
                             "%s is a timeline, and may draw the same step as %s; give only the "
                             "RunMetadata, which has more",
                             timeline->path, metadata->path);
        if (file->form.kind == TFPROF_PROFILE && arrlen(files) > 1)
            return error_set(error, -EINVAL, "%s is a whole profile, and cannot be joined with %s",
                             file->path, files[file == files].path);
        if (file->form.kind == TFPROF_OP_LOG && arrlen(files) == 1)
            return error_set(error, -EINVAL,
                             "%s is an op log, which needs its graph or RunMetadata too",
                             file->path);
    }
    return 0;
}

/* A whole profile has no file of that kind, and gives its own path. */
static const char *path_of(const struct tfprof_file *files, enum tfprof_kind kind)
{
    array_for_each (file, files) {
        if (file->form.kind == kind)
            return file->path;
    }
    return files->path;
}

int tfprof_files_read(const struct tfprof_file *files, const struct progress *progress,
                      struct model **model, char ***warnings, struct error *error)
{
    /* An op log comes last, so that it reaches nodes which are known only from their execs. */
    static const int turns[] = {[TFPROF_RUN_METADATA] = 1,
                                [TFPROF_STEP_STATS] = 1,
                                [TFPROF_OP_LOG] = 2,
                                [TFPROF_GRAPH] = 0};
    *model = model_create();
    int status = check_company(files, error);
    int64_t done = 0;
    for (int turn = 0; turn <= turns[TFPROF_OP_LOG]; turn++) {
        int64_t position = 0;
        array_for_each (file, files) {
            if (status || turns[file->form.kind] != turn)
                continue;
            progress_tell(progress, file->path, done++, arrlen(files));
            status = add_file(*model, file, position++, warnings, error);
        }
    }
    if (status)
        return status;
    model_finish(*model);
    return model_check_counts(*model, path_of(files, TFPROF_GRAPH), path_of(files, TFPROF_OP_LOG),
                              error);
}
