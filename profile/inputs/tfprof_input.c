#include "profile/inputs/tfprof_input.h"

#include "profile/inputs/decimal.h"
#include "profile/inputs/model_input.h"

#include <errno.h>
#include <sys/stat.h>

static bool has_steps(enum tfprof_kind kind)
{
    return kind == TFPROF_RUN_METADATA || kind == TFPROF_STEP_STATS;
}

static void add(struct tfprof_file **files, const char *path, enum tfprof_kind kind, int64_t step)
{
    arrput(*files, ((struct tfprof_file){must_format("%s", path), kind, step}));
}

const char *tfprof_input_path(const char *operand, int64_t *step)
{
    struct stat file;
    size_t digits = strspn(operand, "0123456789");
    if (operand[digits] == '=' && stat(operand, &file) != 0 &&
        decimal_parse(operand, digits, 0, step))
        return operand + digits + 1;
    *step = NONE;
    return operand;
}

/* A pipe cannot be read twice, and so is left to the reader of traces. */
bool tfprof_input_take(struct tfprof_file **files, const char *path, int64_t step)
{
    struct stat file;
    enum tfprof_kind kind =
        stat(path, &file) == 0 && S_ISREG(file.st_mode) ? tfprof_kind_of(path) : TFPROF_NO_KIND;
    if (kind != TFPROF_NO_KIND)
        add(files, path, kind, step);
    return kind != TFPROF_NO_KIND;
}

bool tfprof_input_take_folder(struct tfprof_file **files, char **paths)
{
    struct tfprof_file *found = NULL;
    bool has_runs = false, has_profile = false;
    array_for_each (path, paths) {
        if (!tfprof_input_take(&found, *path, NONE))
            continue;
        has_runs |= has_steps(arrlast(found).kind);
        has_profile |= arrlast(found).kind == TFPROF_PROFILE;
    }
    array_for_each (file, found) {
        if (has_runs ? file->kind != TFPROF_PROFILE : file->kind == TFPROF_PROFILE)
            add(files, file->path, file->kind, NONE);
    }
    tfprof_input_free(found);
    return has_runs || has_profile;
}

void tfprof_input_free(struct tfprof_file *files)
{
    array_for_each (file, files)
        free(file->path);
    arrfree(files);
}

/* A graph and an op log are alike enough on the wire for a small one to pass for the other. */
static int add_named(struct tfprof_file **files, const char *path, enum tfprof_kind kind,
                     struct error *error)
{
    if (!path)
        return 0;
    if (tfprof_kind_of(path) < TFPROF_OP_LOG)
        return error_set(error, -EINVAL, "%s holds steps, and is no %s", path,
                         kind == TFPROF_GRAPH ? "graph" : "op log");
    add(files, path, kind, NONE);
    return 0;
}

static struct profile *create_profile(const struct tfprof_file *files)
{
    const struct tfprof_file *first = files;
    int64_t others = -1;
    array_for_each (file, files) {
        others += has_steps(file->kind);
        first = has_steps(file->kind) && !others ? file : first;
    }
    char *origin = others > 0 ? must_format("%s and %lld more", first->path, (long long)others)
                              : must_format("%s", first->path);
    struct profile *profile = profile_create_import(origin, "TensorFlow");
    free(origin);
    return profile;
}

int tfprof_input_load(struct input *input, struct tfprof_file *files,
                      const struct reduce_options *options, struct error *error)
{
    int status = add_named(&files, options->graph, TFPROF_GRAPH, error);
    if (!status)
        status = add_named(&files, options->op_log, TFPROF_OP_LOG, error);
    if (!status && arrlen(input->processes))
        status = error_set(error, -EINVAL,
                           "%s is a file of TensorFlow's profiler, and cannot be joined with %s",
                           files->path, input->processes[0]->origin);
    if (!status)
        status = tfprof_files_read(files, &options->progress, &input->model, error);
    if (!status && !options->wants_only_model && !input->model->steps)
        status = error_set(
            error, -ENODATA,
            "%s has no steps; add RunMetadata, or see its parameters with `steptape show scope`",
            files->path);
    if (!status) {
        arrput(input->processes, create_profile(files));
        if (!options->wants_only_model)
            model_input_reduce(input->model, input->processes[0], options);
    }
    tfprof_input_free(files);
    return status;
}
