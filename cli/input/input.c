#include "cli/input/input.h"

#include "cli/input/given_peaks.h"
#include "profile/analysis/main_process.h"
#include "profile/base/decimal.h"
#include "profile/frameworks/framework.h"
#include "profile/inputs/io/foreign_files.h"
#include "profile/inputs/io/input_stream.h"
#include "profile/inputs/kineto/trace_groups.h"
#include "profile/inputs/tape/tape_input.h"
#include "tfprof/tfprof.h"

#include <errno.h>
#include <unistd.h>

struct loader {
    struct input *input;
    struct reduce_options options; /* their progress is that of the path in hand */
    int64_t step;                  /* from the operand in hand, if that is STEP=FILE */
    struct tfprof_file *files;     /* these are loaded last, as one process */
    struct trace_groups groups;
    int64_t traces_with_events;
};

/* A reader adds what is at the path to the input. It returns -ENOMSG if that is not its kind. */
typedef int reader_function(struct loader *loader, const char *path, struct error *error);

/* A process stays in the input if it may yet be dropped for having nothing to show. */
static void add_process(struct loader *loader, struct profile *profile, bool may_be_dropped)
{
    given_peaks_apply(profile);
    if (loader->options.on_process && !may_be_dropped) {
        loader->input->handed_over++;
        loader->options.on_process(loader->options.context, profile);
    } else {
        arrput(loader->input->processes, profile);
    }
}

static int read_tape(struct loader *loader, const char *path, struct error *error)
{
    struct profile *profile;
    int status = tape_input_load(path, &loader->options, &profile, error);
    if (!status)
        add_process(loader, profile, process_is_auxiliary(profile));
    return status;
}

static int read_trace(struct loader *loader, const char *path, struct error *error)
{
    struct profile **profiles = NULL;
    int status = trace_groups_load(&loader->groups, path, &loader->options, &profiles,
                                   &loader->input->warnings, error);
    /* Without profiles, it is a later window of a process that has been added. */
    loader->traces_with_events += !status && !profiles;
    array_for_each (profile, profiles) {
        loader->traces_with_events += (*profile)->kept != NULL;
        add_process(loader, *profile, !(*profile)->kept);
    }
    arrfree(profiles);
    return status;
}

static int read_tfprof_file(struct loader *loader, const char *path, struct error *error)
{
    (void)error;
    return tfprof_take_file(&loader->files, path, loader->step) ? 0 : -ENOMSG;
}

static int read_memory_log(struct loader *loader, const char *path, struct error *error)
{
    struct profile *profile;
    int status =
        memory_log_input_load(path, &loader->options, &profile, &loader->input->warnings, error);
    if (!status)
        add_process(loader, profile, !profile->kept);
    return status;
}

/* A file that is an operand goes to these in turn. */
static reader_function *const file_readers[] = {read_trace, read_tfprof_file, read_memory_log};

/* Notes a reason only once, since every reader fails alike on a file that cannot be opened. */
static void leave_out(struct input *input, const char *reason)
{
    if (!array_find(known, input->left_out, strcmp(*known, reason) == 0))
        arrput(input->left_out, must_format("%s", reason));
}

/* Passes over unrelated files, and notes broken ones, such as a killed rank leaves. If none can be
 * read, returns the first failure, or else -ENOMSG. */
static int load_each(struct loader *loader, reader_function *reader, char **paths,
                     struct error *error)
{
    int outcome = -ENOMSG;
    struct progress whole = loader->options.progress;
    array_for_each (path, paths) {
        struct error own;
        progress_tell(&whole, *path, path - paths, arrlen(paths));
        loader->options.progress = progress_part(&whole, path - paths, arrlen(paths));
        int status = reader(loader, *path, &own);
        if (status == -ENOMSG && strstr(basename(*path), ".json") && input_is_empty_file(*path)) {
            error_set(&own, status, "%s is empty", *path);
            leave_out(loader->input, own.text);
        } else if (status && status != -ENOMSG) {
            leave_out(loader->input, own.text);
            *error = outcome == -ENOMSG ? own : *error;
        }
        outcome = !status || outcome == -ENOMSG ? status : outcome;
    }
    loader->options.progress = whole;
    return outcome;
}

/* A folder gives its traces if any has events, or else tfprof's files, or else memory logs. */
static int load_files(struct loader *loader, char **paths, struct error *error)
{
    struct input *input = loader->input;
    int64_t first = arrlen(input->processes), with_events = loader->traces_with_events;
    int of_traces = load_each(loader, read_trace, paths, error);
    if (loader->traces_with_events > with_events)
        return 0;

    int64_t blank_traces = arrlen(input->processes) - first;
    struct error own;
    int status = tfprof_take_folder(&loader->files, paths)
                     ? 0
                     : load_each(loader, read_memory_log, paths, &own);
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

static int load_folder(struct loader *loader, const char *folder, struct error *error)
{
    char **tapes = input_list_tapes(folder), **paths = tapes ? tapes : input_list_files(folder);
    int status =
        tapes ? load_each(loader, read_tape, tapes, error) : load_files(loader, paths, error);
    input_free_paths(paths);
    if (status != -ENOMSG)
        return status;
    if (access(folder, R_OK | X_OK) != 0)
        return error_set(error, -errno, "%s: %s", folder, strerror(errno));
    if ((status = foreign_folder_refuse(folder, error)))
        return status;
    return error_set(error, -ENOENT,
                     "%s holds no steptape recording, PyTorch profiler trace or TensorFlow "
                     "profile; give the folder that `steptape run -o` wrote",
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

static int load_operand(struct loader *loader, const char *operand, struct error *error)
{
    const char *path = input_split_operand(operand, &loader->step);
    if (input_is_folder(path))
        return input_is_tape(path) ? read_tape(loader, path, error)
                                   : load_folder(loader, path, error);
    int status = -ENOMSG;
    for (size_t i = 0; status == -ENOMSG && i < COUNT_OF(file_readers); i++)
        status = file_readers[i](loader, path, error);
    return status == -ENOMSG ? refuse_unknown(path, error) : status;
}

static int load_latest(struct loader *loader, struct error *error)
{
    char *latest = input_latest_run(error);
    int status = latest ? load_folder(loader, latest, error) : -ENOENT;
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
    struct loader loader = {input, *options,
                            .groups = trace_groups_find(list_all_files(paths, path_count))};
    int status = path_count || has_named_files ? 0 : load_latest(&loader, error);
    for (int i = 0; !status && i < path_count; i++) {
        loader.options.progress = progress_part(&options->progress, i, path_count);
        status = load_operand(&loader, paths[i], error);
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
