/* INPUT: runs, tapes, other profilers' files, and folders of those, recognised by content. */
#ifndef PROFILE_INPUTS_INPUT_H
#define PROFILE_INPUTS_INPUT_H

#include "profile/base/error.h"
#include "profile/reducer/options.h"

struct input {
    struct model *model; /* if the one process is from tfprof's files, what they hold; or NULL */
    struct profile **processes; /* by rank; never empty after a successful load */
    char **left_out;            /* why files in folders could not be read */
    int64_t auxiliary_count;    /* processes left out, as profile_is_auxiliary() describes */
    int64_t handed_over;        /* to options.on_process; `processes` may then be empty */
};

/* With no paths, loads the latest run. */
int input_load(struct input *input, char *const *paths, int path_count,
               const struct reduce_options *options, struct error *error);

/* For processes that were added by hand: does what a load ends with. */
void input_put_in_order(struct input *input);

void input_free(struct input *input);

/* The tape folders of a run, in name order. Free with input_free_paths(). */
char **input_list_tapes(const char *run_folder);

/* By their names alone, so that a folder shared by many hosts is cheap to watch. */
char **input_list_named_tapes(const char *run_folder);
char **input_list_local_tapes(const char *run_folder);

void input_free_paths(char **paths);

/* The caller frees it. NULL, with a message, if there is none. */
char *input_latest_run(struct error *error);

#endif
