/* Tells what is at a path, and lists the files, folders and tapes in a folder. A list is a growable
 * array of paths in natural name order, without hidden entries. Free it with input_free_paths(). A
 * folder that cannot be read gives an empty list. */
#pragma once

#include "profile/base/error.h"

#include <stdbool.h>

#define STANDARD_INPUT_PATH "/dev/stdin"

/* Turns "-" into the path of standard input, and returns any other operand, or NULL, as it is. */
const char *input_path_of(const char *operand);

bool input_is_file(const char *path); /* a regular one */
bool input_is_folder(const char *path);
bool input_is_plain_folder(const char *path); /* and not a link to one */
bool input_is_empty_file(const char *path);
bool input_is_tape(const char *path);

/* `pattern` is an extended fnmatch() pattern for the names. `is_wanted` may be NULL. */
char **input_list(const char *folder, const char *pattern, bool (*is_wanted)(const char *path));
char **input_list_files(const char *folder);
char **input_list_folders(const char *folder);
char **input_list_tapes(const char *run_folder);

/* These two go by names alone, so that a folder shared by many hosts is cheap to watch. The second
 * lists only this host's tapes. */
char **input_list_named_tapes(const char *run_folder);
char **input_list_local_tapes(const char *run_folder);

void input_free_paths(char **paths);

/* Returns the newest run in the default folder, for the caller to free, or NULL with a message. */
char *input_latest_run(struct error *error);
