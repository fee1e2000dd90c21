/* Reduces one tape, all at once or while it grows, and keeps its digest up to date. */
#ifndef PROFILE_INPUTS_TAPE_INPUT_H
#define PROFILE_INPUTS_TAPE_INPUT_H

#include "profile/base/error.h"
#include "profile/reducer/options.h"
#include "tape/process.h"

struct tape_input;

/* The digest is written only if `write_digest` is set and no other process is writing it. */
struct tape_input *tape_input_open(const char *folder, const struct reduce_options *options,
                                   bool write_digest);

/* Reads all that has been written. Returns 0 or a negative errno. */
int tape_input_advance(struct tape_input *input, struct error *error);

/* Whether the last advance read all that there will ever be. */
bool tape_input_is_over(const struct tape_input *input);

/* Frees the input. The digest is completed only if the tape is over. */
struct profile *tape_input_finish(struct tape_input *input);

/* Reads only the record that opens a tape. Returns false if there is none yet. */
bool tape_input_identify(const char *folder, struct tape_process *process);

/* From the digest if that is whole and holds what is asked for, else from the tape. */
int tape_input_load(const char *folder, const struct reduce_options *options,
                    struct profile **profile, struct error *error);

#endif
