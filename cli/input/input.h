/* An input is what a command's INPUT names: runs, tapes, other profilers' files, and folders of
 * those. This is the one place that picks a reader, and it goes by content and never by name. A
 * file is tried as a PyTorch trace, then as a file of TensorFlow's profiler, then as a memory log.
 *
 * An input is loaded, used and freed. It owns its processes, and is left empty if loading fails. */
#pragma once

#include "profile/base/error.h"
#include "profile/inputs/io/paths.h"
#include "profile/reduce/options.h"

struct input {
    struct model *model; /* if the one process is from tfprof's files, what they hold; or NULL */
    struct profile **processes; /* by rank; never empty after a successful load */
    char **left_out;            /* why files in folders could not be read */
    char **warnings;            /* what was skipped or mended in the files that were read */
    int64_t auxiliary_count;    /* processes left out, as process_is_auxiliary() describes */
    int64_t handed_over;        /* processes that went to on_process, and are not in `processes` */
};

/* Returns the file of an operand, which is [STEP=]FILE. The step is NONE if there is none. */
const char *input_split_operand(const char *operand, int64_t *step);

/* With no paths, loads the latest run. */
int input_load(struct input *input, char *const *paths, int path_count,
               const struct reduce_options *options, struct error *error);

/* Leaves out auxiliary processes and sorts the rest, as input_load() does at its end. */
void input_put_in_order(struct input *input);

void input_free(struct input *input);
