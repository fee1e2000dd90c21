/* INPUT: runs, tapes, other profilers' files, and folders of those, recognised by content. */
#ifndef CLI_INPUT_INPUT_H
#define CLI_INPUT_INPUT_H

#include "profile/base/error.h"
#include "profile/inputs/io/paths.h"
#include "profile/reduce/options.h"

struct input {
    struct model *model; /* if the one process is from tfprof's files, what they hold; or NULL */
    struct profile **processes; /* by rank; never empty after a successful load */
    char **left_out;            /* why files in folders could not be read */
    char **warnings;            /* what was skipped or mended in the files that were read */
    int64_t auxiliary_count;    /* processes left out, as profile_is_auxiliary() describes */
    int64_t handed_over;        /* to options.on_process; `processes` may then be empty */
};

/* The file of an operand, which is [STEP=]FILE. The step is NONE if there is none. */
const char *input_split_operand(const char *operand, int64_t *step);

/* With no paths, loads the latest run. */
int input_load(struct input *input, char *const *paths, int path_count,
               const struct reduce_options *options, struct error *error);

/* For processes that were added by hand: does what a load ends with. */
void input_put_in_order(struct input *input);

void input_free(struct input *input);

#endif
