#include "tfprof/readers/tfprof_input.h"

#include "profile/inputs/import/import_events.h"
#include "profile/inputs/io/foreign_files.h"
#include "profile/inputs/io/paths.h"
#include "tfprof/model/sources.h"
#include "tfprof/readers/model_input.h"

#include <errno.h>

static bool has_steps(enum tfprof_kind kind)
{
    return kind == TFPROF_RUN_METADATA || kind == TFPROF_STEP_STATS;
}

static void add(struct tfprof_file **files, const char *path, struct tfprof_form form, int64_t step)
{
    arrput(*files, ((struct tfprof_file){must_format("%s", path), form, step}));
}

bool tfprof_input_take(struct tfprof_file **files, const char *path, int64_t step)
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

bool tfprof_input_take_folder(struct tfprof_file **files, char **paths)
{
    struct tfprof_file *found = NULL;
    bool has_runs = false, has_profile = false, has_timelines = false;
    array_for_each (path, paths) {
        if (!tfprof_input_take(&found, *path, NONE))
            continue;
        const struct tfprof_form *form = &arrlast(found).form;
        has_runs |= has_steps(form->kind) && !form->is_timeline;
        has_profile |= form->kind == TFPROF_PROFILE;
        has_timelines |= form->is_timeline;
    }
    /* A timeline is drawn from the runs or the profile beside it. */
    bool takes_profile = has_profile && !has_runs;
    array_for_each (file, found) {
        if ((has_runs || has_profile || has_timelines) &&
            (file->form.kind == TFPROF_PROFILE) == takes_profile &&
            !(file->form.is_timeline && has_runs))
            add(files, file->path, file->form, NONE);
    }
    tfprof_input_free(found);
    return has_runs || has_profile || has_timelines;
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
        others += has_steps(file->form.kind);
        first = has_steps(file->form.kind) && !others ? file : first;
    }
    char *origin = others > 0 ? must_format("%s and %lld more", first->path, (long long)others)
                              : must_format("%s", first->path);
    struct profile *profile = profile_create_import(origin, INPUT_TFPROF, "TensorFlow");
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
        status =
            tfprof_files_read(files, &options->progress, &input->model, &input->warnings, error);
    if (!status && !options->wants_only_model && !input->model->steps)
        status = error_set(
            error, -ENODATA,
            "%s has no steps; add RunMetadata, or see its parameters with `steptape show scope`",
            files->path);
    if (!status)
        status = model_check_span(input->model, files->path, error);
    if (!status) {
        arrput(input->processes, create_profile(files));
        profile_add_loss(input->processes[0], IMPORT_LOST_NAME_ENDS,
                         input->model->node_names.cut_count);
        array_for_each (loss, input->model->losses)
            profile_add_loss(input->processes[0], loss->cause, loss->count);
        if (!options->wants_only_model)
            model_input_reduce(input->model, input->processes[0], options);
    }
    tfprof_input_free(files);
    return status;
}
