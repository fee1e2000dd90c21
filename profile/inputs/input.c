#include "profile/inputs/input.h"

#include "profile/inputs/kineto_input.h"
#include "profile/inputs/memory_log_input.h"
#include "profile/inputs/tape_input.h"
#include "profile/inputs/tfprof_input.h"
#include "tape/folder.h"
#include "tape/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

static bool has_type(const char *path, mode_t type)
{
    struct stat file;
    return stat(path, &file) == 0 && (file.st_mode & S_IFMT) == type;
}

static bool is_file(const char *path)
{
    return has_type(path, S_IFREG);
}

static bool is_empty_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && !file.st_size;
}

static bool is_tape(const char *path)
{
    char *digest = must_format("%s/" TAPE_DIGEST_FILE, path);
    bool found = is_file(digest) || tape_first_segment(path) >= 0;
    free(digest);
    return found;
}

static char **list(const char *folder, bool (*is_wanted)(const char *path))
{
    char **paths = NULL;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    size_t length = strlen(folder);
    for (int i = 0; i < count; i++) {
        char *path = must_format("%s%s%s", folder, length && folder[length - 1] == '/' ? "" : "/",
                                 entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && is_wanted(path))
            arrput(paths, path);
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

char **input_list_tapes(const char *run_folder)
{
    return list(run_folder, is_tape);
}

static bool is_named_for_this_host(const char *path)
{
    char host[TAPE_HOST_NAME_SIZE], pattern[sizeof(host) + sizeof(TAPE_FOLDER_PREFIX) + 8];
    tape_host_name(host);
    snprintf(pattern, sizeof(pattern), TAPE_FOLDER_PREFIX "%s-*", host);
    return fnmatch(pattern, basename(path), 0) == 0;
}

char **input_list_local_tapes(const char *run_folder)
{
    return list(run_folder, is_named_for_this_host);
}

static bool is_named_as_a_tape(const char *path)
{
    return fnmatch(TAPE_FOLDER_PREFIX "*", basename(path), 0) == 0;
}

char **input_list_named_tapes(const char *run_folder)
{
    return list(run_folder, is_named_as_a_tape);
}

void input_free_paths(char **paths)
{
    array_for_each (path, paths)
        free(*path);
    arrfree(paths);
}

static bool is_run(const char *path)
{
    char **tapes = input_list_tapes(path);
    bool found = tapes != NULL;
    input_free_paths(tapes);
    return found;
}

typedef int load_function(const char *path, const struct reduce_options *options,
                          struct profile **profile, struct error *error);

static int load_one(struct input *input, load_function *load, const char *path,
                    const struct reduce_options *options, struct error *error)
{
    struct profile *profile;
    int status = load(path, options, &profile, error);
    if (status)
        return status;
    bool is_handed_over =
        options->on_process &&
        (load == tape_input_load ? !profile_is_auxiliary(profile) : profile->kept != NULL);
    input->handed_over += is_handed_over;
    if (is_handed_over)
        options->on_process(options->context, profile);
    else
        arrput(input->processes, profile);
    return 0;
}

static struct reduce_options for_part(const struct reduce_options *options, int64_t index,
                                      int64_t count)
{
    struct reduce_options part = *options;
    part.progress = progress_part(&options->progress, index, count);
    return part;
}

/* Passes over unrelated files. One that is broken, as a killed rank leaves it, is noted, and is
 * an error only if no other can be read. */
static int load_each(struct input *input, load_function *load, char **paths,
                     const struct reduce_options *options, struct error *error)
{
    int64_t loaded = 0;
    int failure = 0;
    array_for_each (path, paths) {
        struct error own;
        progress_tell(&options->progress, *path, path - paths, arrlen(paths));
        struct reduce_options part = for_part(options, path - paths, arrlen(paths));
        int status = load_one(input, load, *path, &part, &own);
        loaded += !status;
        if (status == -ENOMSG && load == kineto_input_load && strstr(basename(*path), ".json") &&
            is_empty_file(*path))
            arrput(input->left_out, must_format("%s is empty", *path));
        if (!status || status == -ENOMSG)
            continue;
        arrput(input->left_out, must_format("%s", own.text));
        *error = failure ? *error : own;
        failure = failure ? failure : status;
    }
    return loaded ? 0 : failure;
}

static bool are_all_empty(const struct input *input, int64_t first)
{
    for (int64_t i = first; i < arrlen(input->processes); i++) {
        if (input->processes[i]->kept)
            return false;
    }
    return true;
}

/* A folder gives the first kind of input that it has any of. */
static int load_folder(struct input *input, struct tfprof_file **files, const char *folder,
                       const struct reduce_options *options, struct error *error)
{
    char **paths = input_list_tapes(folder);
    load_function *load = paths ? tape_input_load : kineto_input_load;
    if (!paths)
        paths = list(folder, is_file);
    int64_t before = arrlen(input->processes), handed_over = input->handed_over;
    int status = load_each(input, load, paths, options, error);
    /* Any Chrome trace loads, but the timelines beside TensorFlow's files have nothing we read. */
    if (!status && load == kineto_input_load && input->handed_over == handed_over &&
        are_all_empty(input, before)) {
        int64_t traces = arrlen(input->processes) - before;
        bool has_run = tfprof_input_take_folder(files, paths);
        if (!has_run)
            status = load_each(input, memory_log_input_load, paths, options, error);
        if (has_run || arrlen(input->processes) > before + traces) {
            for (int64_t i = 0; i < traces; i++) {
                profile_free(input->processes[before]);
                arrdel(input->processes, before);
            }
        } else if (!status && !traces && input->handed_over == handed_over) {
            status = error_set(error, -ENOENT,
                               "%s holds no steptape recording and no PyTorch profiler trace, and "
                               "no run of TensorFlow's profiler",
                               folder);
        }
    }
    input_free_paths(paths);
    return status;
}

static int load_path(struct input *input, struct tfprof_file **files, const char *operand,
                     const struct reduce_options *options, struct error *error)
{
    int64_t step;
    const char *path = tfprof_input_path(operand, &step);
    if (has_type(path, S_IFDIR))
        return is_tape(path) ? load_one(input, tape_input_load, path, options, error)
                             : load_folder(input, files, path, options, error);
    if (is_empty_file(path))
        return error_set(error, -ENODATA, "%s is empty", path);
    if (tfprof_input_take(files, path, step))
        return 0;
    int status = load_one(input, kineto_input_load, path, options, error);
    return status == -ENOMSG && is_file(path)
               ? load_one(input, memory_log_input_load, path, options, error)
               : status;
}

char *input_latest_run(struct error *error)
{
    /* Default folders are named by date and time. */
    char **runs = list(TAPE_DEFAULT_PARENT, is_run);
    char *latest = runs ? arrpop(runs) : NULL;
    if (!latest)
        error_set(error, -ENOENT, "no run in ./" TAPE_DEFAULT_PARENT "; name a run folder");
    input_free_paths(runs);
    return latest;
}

static int load_latest(struct input *input, const struct reduce_options *options,
                       struct error *error)
{
    char *latest = input_latest_run(error);
    int status = latest ? load_folder(input, NULL, latest, options, error) : -ENOENT;
    free(latest);
    return status;
}

static void leave_out_auxiliaries(struct input *input)
{
    int64_t auxiliary = 0, kept = 0;
    array_for_each (profile, input->processes)
        auxiliary += profile_is_auxiliary(*profile);
    if (auxiliary == arrlen(input->processes) && !input->handed_over)
        return;
    array_for_each (profile, input->processes) {
        if (profile_is_auxiliary(*profile))
            profile_free(*profile);
        else
            input->processes[kept++] = *profile;
    }
    arrsetlen(input->processes, (size_t)kept);
    input->auxiliary_count = auxiliary;
}

static int by_rank(const void *a, const void *b)
{
    const struct profile *x = *(struct profile *const *)a, *y = *(struct profile *const *)b;
    /* Unsigned, so that processes without a rank come last. */
    if (x->process.rank != y->process.rank)
        return ORDER((uint64_t)x->process.rank, (uint64_t)y->process.rank);
    return strverscmp(x->origin, y->origin);
}

void input_put_in_order(struct input *input)
{
    leave_out_auxiliaries(input);
    array_sort(input->processes, by_rank);
}

int input_load(struct input *input, char *const *paths, int path_count,
               const struct reduce_options *options, struct error *error)
{
    *input = (struct input){0};
    bool has_named_files = options->graph || options->op_log;
    struct tfprof_file *files = NULL;
    int status = path_count || has_named_files ? 0 : load_latest(input, options, error);
    for (int i = 0; !status && i < path_count; i++) {
        struct reduce_options part = for_part(options, i, path_count);
        status = load_path(input, &files, paths[i], &part, error);
    }
    if (!status && (files || has_named_files))
        status = tfprof_input_load(input, files, options, error);
    else
        tfprof_input_free(files);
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
    model_free(input->model);
    *input = (struct input){0};
}
