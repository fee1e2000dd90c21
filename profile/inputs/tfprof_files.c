#include "profile/inputs/tfprof_files.h"

#include "profile/tfprof/sources.h"
#include "proto/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define GZIP_MARK "\x1f\x8b"
/* Protobuf's own limit. */
#define MAX_FILE_SIZE ((size_t)INT32_MAX)

enum {
    START_SIZE = 64 << 10,
    FEWEST_FIELDS_TO_TELL = 3,
};

static const struct {
    const ProtobufCMessageDescriptor *type;
    const char *first_words; /* with which its text may start */
} kinds[] = {
    [TFPROF_PROFILE] = {&tfprof__profile_proto__descriptor, " nodes has_trace steps "},
    [TFPROF_RUN_METADATA] = {&tfprof__run_metadata__descriptor,
                             " step_stats cost_graph partition_graphs function_graphs "},
    [TFPROF_STEP_STATS] = {&tfprof__step_stats__descriptor, " dev_stats "},
    [TFPROF_OP_LOG] = {&tfprof__op_log_proto__descriptor, " log_entries id_to_string "},
    [TFPROF_GRAPH] = {&tfprof__graph_def__descriptor, " node versions library "},
};

struct content {
    char *bytes; /* followed by a zero, unless it is mapped */
    size_t size;
};

/* Stops once it has `limit` bytes. The caller frees them, also after an error. */
static int read_content(const char *path, size_t limit, struct content *content,
                        struct error *error)
{
    size_t capacity = START_SIZE;
    *content = (struct content){must_calloc(capacity + 1, 1), 0};
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return error_set(error, -errno, "%s: %s", path, strerror(errno));
    for (int size = 1; size > 0 && content->size < limit;) {
        if (content->size == capacity)
            content->bytes = must_realloc(content->bytes, (capacity *= 2) + 1);
        size = gzread(file, content->bytes + content->size, capacity - content->size);
        content->size += MAX(size, 0);
    }
    content->bytes[content->size] = '\0';
    int code;
    const char *cause = gzerror(file, &code);
    int status =
        code == Z_OK ? 0 : error_set(error, -EIO, "%s, after %zu bytes", cause, content->size);
    gzclose(file);
    return status;
}

static bool is_text(struct content content)
{
    for (size_t i = 0; i < MIN(content.size, (size_t)START_SIZE); i++) {
        uint8_t byte = content.bytes[i];
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
            return false;
    }
    return true;
}

static size_t mark_length(struct content content)
{
    size_t length = strlen(BYTE_ORDER_MARK);
    return strncmp(content.bytes, BYTE_ORDER_MARK, length) == 0 ? length : 0;
}

/* TFPROF_NO_KIND unless it starts with a field that only a proto's text would. */
static enum tfprof_kind kind_of_text(struct content start)
{
    const char *word, *rest;
    size_t length = proto_first_word(start.bytes + mark_length(start), &word);
    proto_first_word(word + length, &rest);
    char *spaced = must_format(" %.*s ", (int)length, word);
    enum tfprof_kind kind = *rest && strchr("{<:", *rest) ? 0 : TFPROF_NO_KIND;
    while (kind < TFPROF_NO_KIND && !strstr(kinds[kind].first_words, spaced))
        kind++;
    free(spaced);
    return kind;
}

/* Binary protos do not name their type, so it is the one that makes sense of the most fields. */
static enum tfprof_kind kind_of_binary(struct content start)
{
    struct obstack arena;
    arena_open(&arena);
    enum tfprof_kind best = TFPROF_NO_KIND;
    int64_t most = FEWEST_FIELDS_TO_TELL - 1;
    for (enum tfprof_kind kind = 0; kind < TFPROF_NO_KIND; kind++) {
        struct proto_reading trial = {&arena, start.bytes, start.size, .is_trial = true};
        proto_read_wire(&trial, message_new(&arena, kinds[kind].type));
        if (trial.fields_read > most) {
            most = trial.fields_read;
            best = kind;
        }
    }
    arena_close(&arena);
    return best;
}

enum tfprof_kind tfprof_kind_of(const char *path)
{
    struct content start;
    struct error unused;
    read_content(path, START_SIZE, &start, &unused);
    enum tfprof_kind kind = kind_of_text(start);
    if (kind == TFPROF_NO_KIND && !is_text(start))
        kind = kind_of_binary(start);
    free(start.bytes);
    return kind;
}

static int report_fault(const struct tfprof_file *file, const struct proto_reading *reading,
                        bool by_line, struct error *error)
{
    size_t line = 1;
    for (size_t i = 0; by_line && i < reading->at && i + 1 < reading->size; i++)
        line += reading->bytes[i] == '\n';
    return error_set(error, -EBADMSG, "%s: broken %s at %s %zu: %s", file->path,
                     kinds[file->kind].type->short_name, by_line ? "line" : "byte",
                     by_line ? line : reading->at, reading->fault);
}

/* Copying a large file costs a tenth of reading it. False if it is gzipped or cannot be mapped. */
static bool map_content(const char *path, struct content *content)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *bytes = fstat(fd, &file) == 0 && file.st_size > 1
                      ? mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0)
                      : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    *content = (struct content){bytes, file.st_size};
    /* A text must be followed by a zero, so that is copied. */
    bool is_usable = memcmp(bytes, GZIP_MARK, strlen(GZIP_MARK)) != 0 && !is_text(*content);
    if (!is_usable)
        munmap(bytes, file.st_size);
    return is_usable;
}

static int parse(struct model *model, const struct tfprof_file *file, ProtobufCMessage *message,
                 struct error *error)
{
    struct content content;
    bool is_mapped = map_content(file->path, &content);
    int status = is_mapped ? 0 : read_content(file->path, MAX_FILE_SIZE, &content, error);
    bool has_lines = !is_mapped && (is_text(content) || kind_of_text(content) != TFPROF_NO_KIND);
    struct proto_reading reading = {&model->arena, content.bytes, content.size,
                                    .at = mark_length(content)};
    if (!status && content.size >= MAX_FILE_SIZE)
        status = error_set(error, -EFBIG, "%s: no proto is as large as 2 GiB", file->path);
    if (is_mapped && file->kind == TFPROF_PROFILE)
        reading.put_off = &tfprof__profile_node__exec_entry__descriptor;
    if (!status && !(has_lines ? proto_read_text(&reading, message, false)
                               : proto_read_wire(&reading, message)))
        status = report_fault(file, &reading, has_lines, error);
    if (reading.put_off)
        model->packed = reading;
    else if (is_mapped)
        munmap(content.bytes, content.size);
    else
        free(content.bytes);
    return status;
}

static int add_file(struct model *model, const struct tfprof_file *file, int64_t position,
                    struct error *error)
{
    void *message = message_new(&model->arena, kinds[file->kind].type);
    int status = parse(model, file, message, error);
    if (status)
        return status;
    if (file->kind == TFPROF_PROFILE)
        return model_add_profile_proto(model, message, file->path, error);
    if (file->kind == TFPROF_GRAPH)
        return model_add_graph(model, message, file->path, error);
    if (file->kind == TFPROF_OP_LOG) {
        model_add_op_log(model, message);
        return 0;
    }
    Tfprof__StepStats *stats =
        file->kind == TFPROF_STEP_STATS ? message : ((Tfprof__RunMetadata *)message)->step_stats;
    if (!stats || !stats->n_dev_stats)
        return error_set(error, -ENODATA,
                         "%s has no step_stats; record it with trace_level=FULL_TRACE", file->path);
    return model_add_step_stats(model, file->step == NONE ? position : file->step, stats,
                                file->path, error);
}

static int check_company(const struct tfprof_file *files, struct error *error)
{
    array_for_each (file, files) {
        if (file->kind == TFPROF_PROFILE && arrlen(files) > 1)
            return error_set(error, -EINVAL, "%s is a whole profile, and cannot be joined with %s",
                             file->path, files[file == files].path);
        if (file->kind == TFPROF_OP_LOG && arrlen(files) == 1)
            return error_set(error, -EINVAL,
                             "%s is an op log, which needs its graph or RunMetadata too",
                             file->path);
    }
    return 0;
}

int tfprof_files_read(const struct tfprof_file *files, const struct progress *progress,
                      struct model **model, struct error *error)
{
    /* An op log comes last, so that it reaches nodes which are known only from their runs. */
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
            if (status || turns[file->kind] != turn)
                continue;
            progress_tell(progress, file->path, done++, arrlen(files));
            status = add_file(*model, file, position++, error);
        }
    }
    if (status) {
        model_free(*model);
        *model = NULL;
    } else {
        model_finish(*model);
    }
    return status;
}
