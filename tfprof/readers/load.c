/* This gathers the files of TensorFlow's profiler among INPUT, and loads them as one process. */
#include "profile/inputs/import/import_events.h"
#include "profile/inputs/io/foreign_files.h"
#include "profile/inputs/io/paths.h"
#include "tfprof/readers/figure_checks.h"
#include "tfprof/readers/readers.h"
#include "tfprof/readers/tfprof_files.h"
#include "tfprof/tfprof.h"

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
    bool has_metadata = false, has_profile = false, has_timelines = false;
    array_for_each (path, paths) {
        if (!tfprof_take_file(&found, *path, NONE))
            continue;
        const struct tfprof_form *form = &arrlast(found).form;
        has_metadata |= tfprof_has_steps(form->kind) && !form->is_timeline;
        has_profile |= form->kind == TFPROF_PROFILE;
        has_timelines |= form->is_timeline;
    }
    /* A timeline is drawn from the RunMetadata or the profile beside it. */
    bool takes_profile = has_profile && !has_metadata;
    array_for_each (file, found) {
        if ((has_metadata || has_profile || has_timelines) &&
            (file->form.kind == TFPROF_PROFILE) == takes_profile &&
            !(file->form.is_timeline && has_metadata))
            add(files, file->path, file->form, NONE);
    }
    tfprof_files_free(found);
    return has_metadata || has_profile || has_timelines;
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
    if ((status = tfprof_files_read(*files, &options->progress, model, warnings, error)))
        return status;
    if (!options->wants_only_model && !(*model)->steps)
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
    if (!options->wants_only_model)
        model_input_reduce(*model, profile, options);
    return 0;
}
