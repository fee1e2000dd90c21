#include "profile/inputs/kineto/trace_groups.h"

#include "profile/inputs/io/paths.h"
#include "profile/inputs/kineto/trace_kinds.h"
#include "profile/inputs/kineto/trace_windows.h"

struct grouped_trace {
    char *path;
    int64_t pid, rank;
    bool is_read;
    int status;
    char *fault;
};

struct trace_groups trace_groups_find(char **paths)
{
    struct trace_groups groups = {0};
    array_for_each (path, paths) {
        if (arrlen(paths) < 2 || !input_is_file(*path) || strings_find(&groups.paths, *path))
            continue;
        struct trace_peek peek = trace_peek(*path);
        if (peek.writer != TRACE_OF_PYTORCH || peek.pid == NONE)
            continue;
        map_put(&groups.by_path, strings_add_text(&groups.paths, *path), arrlen(groups.files));
        arrput(groups.files, ((struct grouped_trace){must_format("%s", *path), peek.pid, peek.rank,
                                                     .is_read = false}));
    }
    input_free_paths(paths);
    return groups;
}

/* Returns the traces of those that can be read. */
static struct kineto_trace *read_group(struct trace_groups *groups, struct grouped_trace *first,
                                       const struct reduce_options *options, char ***warnings)
{
    struct grouped_trace **members = NULL;
    array_for_each (file, groups->files) {
        if (file->pid == first->pid && file->rank == first->rank)
            arrput(members, file);
    }
    struct kineto_trace *traces = NULL, trace;
    array_for_each (member, members) {
        struct reduce_options part = *options;
        part.progress = progress_part(&options->progress, member - members, arrlen(members));
        struct error error = {""};
        (*member)->is_read = true;
        (*member)->status = kineto_input_read((*member)->path, &part, &trace, warnings, &error);
        if ((*member)->status)
            (*member)->fault = must_format("%s", error.text);
        else
            arrput(traces, trace);
    }
    arrfree(members);
    return traces;
}

int trace_groups_load(struct trace_groups *groups, const char *path,
                      const struct reduce_options *options, struct profile ***profiles,
                      char ***warnings, struct error *error)
{
    /* A file that is named twice is loaded alone the second time. */
    string_id name = strings_find(&groups->paths, path);
    int64_t index = map_get(&groups->by_path, name, NONE);
    map_remove(&groups->by_path, name);
    struct grouped_trace *file = index != NONE && strcmp(groups->files[index].path, path) == 0
                                     ? &groups->files[index]
                                     : NULL;

    struct reduce_options reading = *options;
    reading.progress = progress_between(&options->progress, 0, IMPORT_PARSING_SHARE);
    struct kineto_trace *traces = NULL, alone;
    int status = file ? 0 : kineto_input_read(path, &reading, &alone, warnings, error);
    if (!file && !status)
        arrput(traces, alone);
    else if (file && !file->is_read)
        traces = trace_windows_join(read_group(groups, file, &reading, warnings));
    array_for_each (trace, traces) {
        import_events_reduce(&trace->events, trace->profile, options);
        arrput(*profiles, trace->profile);
    }
    arrfree(traces);
    return file && file->status ? error_set(error, file->status, "%s", file->fault) : status;
}

void trace_groups_free(struct trace_groups *groups)
{
    array_for_each (file, groups->files) {
        free(file->path);
        free(file->fault);
    }
    arrfree(groups->files);
    strings_free(&groups->paths);
    map_free(&groups->by_path);
}
