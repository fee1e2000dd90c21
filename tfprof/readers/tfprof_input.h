/* Gathers the files of TensorFlow's profiler among INPUT, which together are one process. */
#ifndef TFPROF_READERS_TFPROF_INPUT_H
#define TFPROF_READERS_TFPROF_INPUT_H

#include "cli/input/input.h"
#include "tfprof/readers/tfprof_files.h"

/* Adds it to the array, or returns false if it is no such file. */
bool tfprof_input_take(struct tfprof_file **files, const char *path, int64_t step);

/* Of a folder's files: runs with their graph and op log, or else a profile, or else timelines. */
bool tfprof_input_take_folder(struct tfprof_file **files, char **paths);

/* Loads them, with those that the options name, and frees the array. */
int tfprof_input_load(struct input *input, struct tfprof_file *files,
                      const struct reduce_options *options, struct error *error);
void tfprof_input_free(struct tfprof_file *files);

#endif
