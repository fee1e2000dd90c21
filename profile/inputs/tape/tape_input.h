/* Reduces one tape to a profile, and keeps its digest up to date.
 *
 * tape_input_load() does all of that in one call. To follow a growing tape, open it, advance until
 * it is over, which is once its process has stopped recording and all is read, and finish. Only the
 * process that holds the digest's lock writes to it. */
#pragma once

#include "profile/base/error.h"
#include "profile/inputs/tape/tape_files.h"
#include "profile/reduce/options.h"
#include "tape/process.h"

/* All but the last go on from the digest or its checkpoint, if there is one. */
enum tape_use {
    TAPE_FOLLOW, /* writes checkpoints as it goes, and the digest */
    TAPE_MEND,   /* writes the digest that no follower finished, if the tape is over */
    TAPE_WATCH,  /* writes nothing */
    TAPE_REDO,   /* writes nothing, and starts from the oldest segment */
};

struct tape_input;

struct tape_input *tape_input_open(const char *folder, const struct reduce_options *options,
                                   enum tape_use use);

/* From now on, what is kept of the steps goes by this size and not by the job's --max-size. */
void tape_input_limit_size(struct tape_input *input, int64_t bytes);

/* Returns the oldest segment that the digest or its checkpoint does not cover, or INT64_MAX. */
int64_t tape_input_first_needed_segment(const char *folder);

/* Reads some of what has been written. Returns 1 if there is more, 0 or a negative errno. */
int tape_input_advance(struct tape_input *input, struct error *error);

/* Advances until there is no more. */
int tape_input_catch_up(struct tape_input *input, struct error *error);

/* Whether the last advance read all that there will ever be. */
bool tape_input_is_over(const struct tape_input *input);

/* Frees the input and returns its profile. The digest is completed only if the tape is over. */
struct profile *tape_input_finish(struct tape_input *input);

/* For a forked copy of a follower: reads on to the present and finishes, but leaves every file to
 * the follower. Returns NULL if the tape cannot be read. */
struct profile *tape_input_finish_copy(struct tape_input *input);

/* Loads the digest if that holds what is asked for, and otherwise reduces the tape. */
int tape_input_load(const char *folder, const struct reduce_options *options,
                    struct profile **profile, struct error *error);
