/* What is at a path, and which inputs a folder holds. */
#ifndef PROFILE_INPUTS_IO_PATHS_H
#define PROFILE_INPUTS_IO_PATHS_H

#include "profile/base/error.h"

#include <stdbool.h>

/* "-" is standard input. NULL stays NULL. */
const char *input_path_of(const char *operand);

bool input_is_file(const char *path); /* a regular one */
bool input_is_folder(const char *path);
bool input_is_empty_file(const char *path);
bool input_is_tape(const char *path);

/* The regular files that are not hidden, in name order. */
char **input_list_files(const char *folder);
char **input_list_folders(const char *folder);

/* The tape folders of a run, in name order. Free with input_free_paths(). */
char **input_list_tapes(const char *run_folder);

/* By their names alone, so that a folder shared by many hosts is cheap to watch. */
char **input_list_named_tapes(const char *run_folder);
char **input_list_local_tapes(const char *run_folder);

void input_free_paths(char **paths);

/* The caller frees it. NULL, with a message, if there is none. */
char *input_latest_run(struct error *error);

#endif
