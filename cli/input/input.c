#include "cli/input/input.h"

#include "profile/analysis/main_process.h"
#include "profile/base/decimal.h"
#include "profile/base/rank_order.h"
#include "profile/frameworks/framework.h"
#include "profile/inputs/io/foreign_files.h"
#include "profile/inputs/io/input_stream.h"
#include "profile/inputs/kineto/trace_groups.h"
#include "profile/inputs/tape/tape_input.h"
#include "tfprof/tfprof.h"

#include <errno.h>
#include <unistd.h>

/* These readers make a process of each path. They return -ENOMSG for a file that is not theirs. */
enum reader {
    TAPES,
    TRACES,
    MEMORY_LOGS,
};

struct loader {
    struct input *input;
    struct tfprof_file *files; /* which are loaded last, as one process */
    struct trace_groups groups;
    int64_t traces_with_events;
};

static void add_process(struct input *input, enum reader reader, struct profile *profile,
                        const struct reduce_options *options)
{
    bool is_handed_over = options->on_process && (reader == TAPES ? !process_is_auxiliary(profile)
                                                                  : profile->kept != NULL);
    input->handed_over += is_handed_over;
    if (is_handed_over)
        options->on_process(options->context, profile);
    else
        arrput(input->processes, profile);
}

static int load_trace(struct loader *loader, const char *path, const struct reduce_options *options,
                      struct error *error)
{
    struct profile **profiles = NULL;
    int status = trace_groups_load(&loader->groups, path, options, &profiles,
                                   &loader->input->warnings, error);
    /* It is a later window of a process that has been added. */
    loader->traces_with_events += !status && !profiles;
    array_for_each (profile, profiles) {
        loader->traces_with_events += (*profile)->kept != NULL;
        add_process(loader->input, TRACES, *profile, options);
    }
    arrfree(profiles);
    return status;
}

static int load_one(struct loader *loader, enum reader reader, const char *path,
                    const struct reduce_options *options, struct error *error)
{
    if (reader == TRACES)
        return load_trace(loader, path, options, error);
    struct profile *profile;
    int status = reader == TAPES ? tape_input_load(path, options, &profile, error)
                                 : memory_log_input_load(path, options, &profile,
                                                         &loader->input->warnings, error);
    if (!status)
        add_process(loader->input, reader, profile, options);
    return status;
}

static struct reduce_options for_part(const struct reduce_options *options, int64_t index,
                                      int64_t count)
{
    struct reduce_options part = *options;
    part.progress = progress_part(&options->progress, index, count);
    return part;
}

/* Each reader in turn fails on a file that cannot be opened or unpacked. */
static void leave_out(struct input *input, const char *reason)
{
    array_for_each (known, input->left_out) {
        if (strcmp(*known, reason) == 0)
            return;
    }
    arrput(input->left_out, must_format("%s", reason));
}

/* Passes over unrelated files, and notes broken ones, such as a killed rank leaves. If none can be
 * read, returns the first failure, or else -ENOMSG. */
static int load_each(struct loader *loader, enum reader reader, char **paths,
                     const struct reduce_options *options, struct error *error)
{
    int outcome = -ENOMSG;
    array_for_each (path, paths) {
        struct error own;
        progress_tell(&options->progress, *path, path - paths, arrlen(paths));
        struct reduce_options part = for_part(options, path - paths, arrlen(paths));
        int status = load_one(loader, reader, *path, &part, &own);
        if (status == -ENOMSG && strstr(basename(*path), ".json") && input_is_empty_file(*path)) {
            error_set(&own, status, "%s is empty", *path);
            leave_out(loader->input, own.text);
        } else if (status && status != -ENOMSG) {
            leave_out(loader->input, own.text);
            *error = outcome == -ENOMSG ? own : *error;
        }
        outcome = !status || outcome == -ENOMSG ? status : outcome;
    }
    return outcome;
}

/* A folder gives its traces if any has events, or else tfprof's files, or else memory logs. */
static int load_files(struct loader *loader, char **paths, const struct reduce_options *options,
                      struct error *error)
{
    struct input *input = loader->input;
    int64_t first = arrlen(input->processes), with_events = loader->traces_with_events;
    int of_traces = load_each(loader, TRACES, paths, options, error);
    if (loader->traces_with_events > with_events)
        return 0;

    int64_t blank_traces = arrlen(input->processes) - first;
    struct error own;
    int status = tfprof_take_folder(&loader->files, paths)
                     ? 0
                     : load_each(loader, MEMORY_LOGS, paths, options, &own);
    if (status && status != -ENOMSG && of_traces == -ENOMSG)
        return error_set(error, status, "%s", own.text);
    if (status)
        return of_traces;
    /* Traces without events would only stand in the way of what was found beside them. */
    for (; blank_traces; blank_traces--) {
        profile_free(input->processes[first]);
        arrdel(input->processes, first);
    }
    return 0;
}

static int load_folder(struct loader *loader, const char *folder,
                       const struct reduce_options *options, struct error *error)
{
    char **tapes = input_list_tapes(folder), **paths = tapes ? tapes : input_list_files(folder);
    int status = tapes ? load_each(loader, TAPES, tapes, options, error)
                       : load_files(loader, paths, options, error);
    input_free_paths(paths);
    if (status != -ENOMSG)
        return status;
    if (access(folder, R_OK | X_OK) != 0)
        return error_set(error, -errno, "%s: %s", folder, strerror(errno));
    if ((status = foreign_folder_refuse(folder, error)))
        return status;
    return error_set(error, -ENOENT,
                     "%s holds no steptape recording and no PyTorch profiler trace, and no run of "
                     "TensorFlow's profiler",
                     folder);
}

static int refuse_unknown(const char *path, struct error *error)
{
    static const struct {
        const char *start, *name;
    } packings[] = {{"\x28\xb5\x2f\xfd", "zstd"},
                    {"\xfd\x37zXZ", "xz"},
                    {"BZh", "bzip2"},
                    {"PK\3\4", "zip"},
                    {"\x1f\x8b", "gzip twice"}};
    int status = foreign_file_refuse(path, error);
    if (status)
        return status;
    char start[4096] = "";
    struct input_stream *stream = input_stream_open(path);
    size_t size = input_stream_read(stream, start, sizeof(start) - 1);
    input_stream_close(stream);
    if (!size)
        return error_set(error, -ENODATA, "%s is empty", path);
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        if (strncmp(start, packings[i].start, strlen(packings[i].start)) == 0)
            return error_set(error, -ENOTSUP, "%s is packed with %s; unpack it first", path,
                             packings[i].name);
    }
    if (strstr(start, "\"traceEvents\""))
        return error_set(error, -EBADMSG,
                         "%s: has traceEvents, but not as an array at the top of a JSON file; "
                         "remove what is around the trace",
                         path);
    return error_set(error, -ENOMSG,
                     "%s: neither a steptape run nor a PyTorch profiler trace, nor a file of "
                     "TensorFlow's profiler",
                     path);
}

const char *input_split_operand(const char *operand, int64_t *step)
{
    size_t digits = strspn(operand, "0123456789");
    if (operand[digits] == '=' && access(operand, F_OK) != 0 &&
        decimal_parse(operand, digits, 0, step))
        return input_path_of(operand + digits + 1);
    *step = NONE;
    return input_path_of(operand);
}

static int load_operand(struct loader *loader, const char *operand,
                        const struct reduce_options *options, struct error *error)
{
    int64_t step;
    const char *path = input_split_operand(operand, &step);
    if (input_is_folder(path))
        return input_is_tape(path) ? load_one(loader, TAPES, path, options, error)
                                   : load_folder(loader, path, options, error);
    int status = load_one(loader, TRACES, path, options, error);
    if (status == -ENOMSG && tfprof_take_file(&loader->files, path, step))
        return 0;
    if (status == -ENOMSG)
        status = load_one(loader, MEMORY_LOGS, path, options, error);
    return status == -ENOMSG ? refuse_unknown(path, error) : status;
}

static int load_latest(struct loader *loader, const struct reduce_options *options,
                       struct error *error)
{
    char *latest = input_latest_run(error);
    int status = latest ? load_folder(loader, latest, options, error) : -ENOENT;
    free(latest);
    return status;
}

static void leave_out_auxiliaries(struct input *input)
{
    int64_t auxiliary = 0, kept = 0;
    array_for_each (profile, input->processes)
        auxiliary += process_is_auxiliary(*profile);
    if (auxiliary == arrlen(input->processes) && !input->handed_over)
        return;
    array_for_each (profile, input->processes) {
        if (process_is_auxiliary(*profile))
            profile_free(*profile);
        else
            input->processes[kept++] = *profile;
    }
    arrsetlen(input->processes, (size_t)kept);
    input->auxiliary_count = auxiliary;
}

/* In a run, the GPU job comes before its helpers. Traces keep the order of their files. */
static bool is_cpu_recording(const struct profile *profile)
{
    return profile_input(profile)->follows_process && !profile_uses_gpu(profile);
}

static int by_rank(const void *a, const void *b)
{
    const struct profile *x = *(struct profile *const *)a, *y = *(struct profile *const *)b;
    if (x->process.rank == y->process.rank && is_cpu_recording(x) != is_cpu_recording(y))
        return is_cpu_recording(x) ? 1 : -1;
    return rank_order(x->process.rank, x->origin, y->process.rank, y->origin);
}

void input_put_in_order(struct input *input)
{
    leave_out_auxiliaries(input);
    array_sort(input->processes, by_rank);
}

/* Lists the files that INPUT names, and those in its folders that are no runs. */
static char **list_all_files(char *const *operands, int count)
{
    char **files = NULL;
    for (int i = 0; i < count; i++) {
        int64_t step;
        const char *path = input_split_operand(operands[i], &step);
        char **tapes = input_list_named_tapes(path);
        char **found = tapes || input_is_tape(path) ? NULL : input_list_files(path);
        array_for_each (file, found)
            arrput(files, *file);
        if (!input_is_folder(path))
            arrput(files, must_format("%s", path));
        arrfree(found);
        input_free_paths(tapes);
    }
    return files;
}

int input_load(struct input *input, char *const *paths, int path_count,
               const struct reduce_options *options, struct error *error)
{
    *input = (struct input){0};
    bool has_named_files = options->graph || options->op_log;
    struct loader loader = {input, .groups = trace_groups_find(list_all_files(paths, path_count))};
    int status = path_count || has_named_files ? 0 : load_latest(&loader, options, error);
    for (int i = 0; !status && i < path_count; i++) {
        struct reduce_options part = for_part(options, i, path_count);
        status = load_operand(&loader, paths[i], &part, error);
    }
    trace_groups_free(&loader.groups);
    if (!status && (loader.files || has_named_files))
        status = tfprof_load(&loader.files, options, &input->model, &input->processes,
                             &input->warnings, error);
    tfprof_files_free(loader.files);
    if (status) {
        input_free(input);
        return status;
    }
    input_put_in_order(input);
    return 0;
}

void input_free(struct input *input)
{
    array_for_each (profile, input->processes)
        profile_free(*profile);
    arrfree(input->processes);
    input_free_paths(input->left_out);
    input_free_paths(input->warnings);
    model_free(input->model);
    *input = (struct input){0};
}
