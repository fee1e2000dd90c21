/* Finds which of INPUT's traces may be windows of one process, and loads those together.
 *
 * Only the start of each file is read for that, so a thousand ranks are still loaded one by one. */
#ifndef PROFILE_INPUTS_KINETO_TRACE_GROUPS_H
#define PROFILE_INPUTS_KINETO_TRACE_GROUPS_H

#include "profile/base/error.h"
#include "profile/reduce/options.h"

struct trace_groups {
    struct grouped_trace *files; /* in the order of INPUT */
    struct strings paths;
    struct map by_path;
};

/* Takes an array of paths, which may be of any kind of file. */
struct trace_groups trace_groups_find(char **paths);

/* Loads a file with the rest of its group, and adds their processes to the array. If it was loaded
 * with an earlier one, this adds none. Returns what kineto_input_read() gave for this file. */
int trace_groups_load(struct trace_groups *groups, const char *path,
                      const struct reduce_options *options, struct profile ***profiles,
                      char ***warnings, struct error *error);

void trace_groups_free(struct trace_groups *groups);

#endif
