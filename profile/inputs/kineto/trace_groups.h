/* Loads PyTorch's traces, and joins those that are profiling windows of one process.
 *
 * With a schedule that repeats, the profiler writes a file for each window, and nothing in them
 * says that they belong together. trace_groups_find() groups files by pid and rank, from their
 * first bytes. trace_groups_load() reads one group at a time, and joins the files whose times and
 * steps follow on. */
#pragma once

#include "profile/base/error.h"
#include "profile/reduce/options.h"

struct trace_groups {
    struct grouped_trace *files; /* in the order given */
    struct strings paths;        /* a path's id is one more than its index in `files` */
};

/* Groups the paths that are PyTorch's traces, and ignores the others. Frees `paths`. */
struct trace_groups trace_groups_find(char **paths);

/* Loads a file with the rest of its group, and adds their processes to the array. If it was loaded
 * with an earlier one, this adds none. Returns what kineto_input_read() gave for this file. */
int trace_groups_load(struct trace_groups *groups, const char *path,
                      const struct reduce_options *options, struct profile ***profiles,
                      char ***warnings, struct error *error);

void trace_groups_free(struct trace_groups *groups);
