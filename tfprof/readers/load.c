/* This gathers tfprof's files among the inputs, and loads them as one model and one process. It
 * refuses files that do not go together, such as a whole profile with anything else. */
#include "profile/inputs/import/import_events.h"
#include "profile/inputs/io/foreign_files.h"
#include "profile/inputs/io/paths.h"
#include "tfprof/readers/readers.h"
#include "tfprof/readers/tfprof_files.h"

#include <errno.h>

static void add(struct tfprof_file **files, const char *path, struct tfprof_form form, int64_t step)
{
    arrput(*files, ((struct tfprof_file){must_format("%s", path), form, step}));
}

bool tfprof_take_file(struct tfprof_file **files, const char *path, int64_t step)
{
    /* Another tool's proto can have enough fields in common to pass for one of tfprof's. */
    struct error unused;
    if (foreign_file_refuse(path, &unused))
        return false;
    struct tfprof_form form = tfprof_form_of(path);
    if (form.kind != TFPROF_NO_KIND)
        add(files, path, form, step);
    return form.kind != TFPROF_NO_KIND;
}

bool tfprof_take_folder(struct tfprof_file **files, char **paths)
{
    struct tfprof_file *found = NULL;
    array_for_each (path, paths)
        tfprof_take_file(&found, *path, NONE);
    bool has_metadata =
        array_find(file, found, tfprof_has_steps(file->form.kind) && !file->form.is_timeline);
    bool has_profile = array_find(file, found, file->form.kind == TFPROF_PROFILE);
    bool has_any = has_metadata || has_profile || array_find(file, found, file->form.is_timeline);
    /* A timeline is drawn from the RunMetadata or the profile beside it. */
    bool takes_profile = has_profile && !has_metadata;
    array_for_each (file, found) {
        if (has_any && (file->form.kind == TFPROF_PROFILE) == takes_profile &&
            !(file->form.is_timeline && has_metadata))
            add(files, file->path, file->form, NONE);
    }
    tfprof_files_free(found);
    return has_any;
}

void tfprof_files_free(struct tfprof_file *files)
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
    path = input_path_of(path);
    struct tfprof_form form = tfprof_form_of(path);
    if (form.kind < TFPROF_OP_LOG)
        return error_set(error, -EINVAL, "%s holds steps, and is no %s", path,
                         kind == TFPROF_GRAPH ? "graph" : "op log");
    form.kind = kind;
    add(files, path, form, NONE);
    return 0;
}

static int add_file(struct model *model, const struct tfprof_file *file, int64_t position,
                    char ***warnings, struct error *error)
{
    int64_t step = file->step == NONE ? position : file->step;
    if (file->form.is_timeline)
        return tensorflow_timeline_read(model, step, file->path, warnings, error);
    void *message;
    int status = tfprof_file_parse(file, model, &message, warnings, error);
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

static int check_combination(const struct tfprof_file *files, struct error *error)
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
    return (array_find(file, files, file->form.kind == kind) ?: files)->path;
}

static int read_files(struct model *model, const struct tfprof_file *files,
                      const struct progress *progress, char ***warnings, struct error *error)
{
    /* Graphs come first. An op log comes last, to reach nodes that are known only from execs. */
    static const int turns[TFPROF_NO_KIND] = {
        [TFPROF_RUN_METADATA] = 1, [TFPROF_STEP_STATS] = 1, [TFPROF_OP_LOG] = 2};
    int status = check_combination(files, error);
    int64_t done = 0;
    for (int turn = 0; turn <= turns[TFPROF_OP_LOG]; turn++) {
        int64_t position = 0;
        array_for_each (file, files) {
            if (status || turns[file->form.kind] != turn)
                continue;
            progress_tell(progress, file->path, done++, arrlen(files));
            status = add_file(model, file, position++, warnings, error);
        }
    }
    if (status)
        return status;
    model_finish(model);
    return model_check_counts(model, path_of(files, TFPROF_GRAPH), path_of(files, TFPROF_OP_LOG),
                              error);
}

static struct profile *create_profile(const struct tfprof_file *files)
{
    const struct tfprof_file *first = files;
    int64_t others = -1;
    array_for_each (file, files) {
        others += tfprof_has_steps(file->form.kind);
        first = tfprof_has_steps(file->form.kind) && !others ? file : first;
    }
    char *origin = others > 0 ? must_format("%s and %lld more", first->path, (long long)others)
                              : must_format("%s", first->path);
    struct profile *profile = profile_create_import(origin, INPUT_TFPROF, "TensorFlow");
    free(origin);
    return profile;
}

int tfprof_load(struct tfprof_file **files, const struct reduce_options *options,
                struct model **model, struct profile ***processes, char ***warnings,
                struct error *error)
{
    int status = add_named(files, options->graph, TFPROF_GRAPH, error);
    if (status || (status = add_named(files, options->op_log, TFPROF_OP_LOG, error)))
        return status;
    const char *path = (*files)->path;
    if (arrlen(*processes))
        return error_set(error, -EINVAL,
                         "%s is a file of TensorFlow's profiler, and cannot be joined with %s",
                         path, (**processes)->origin);
    *model = model_create();
    if ((status = read_files(*model, *files, &options->progress, warnings, error)))
        return status;
    if (!options->wants_only_tfprof_model && !(*model)->steps)
        return error_set(
            error, -ENODATA,
            "%s has no steps; add RunMetadata, or see its parameters with `steptape show scope`",
            path);
    if ((status = model_check_span(*model, path, error)))
        return status;
    struct profile *profile = create_profile(*files);
    arrput(*processes, profile);
    profile_add_loss(profile, IMPORT_LOST_NAME_ENDS, (*model)->node_names.cut_count);
    array_for_each (loss, (*model)->losses)
        profile_add_loss(profile, loss->cause, loss->count);
    if (!options->wants_only_tfprof_model)
        model_input_reduce(*model, profile, options);
    return 0;
}
