/* The streaming reducer: records in, a profile out. It serves tapes and imported traces alike.
 *
 * Create it, resume it from a checkpoint if there is one, add the records, and finish it. Name
 * fields of records are ids in the profile's strings. A record passes through the folders in this
 * order, and each of them includes only those before it:
 *
 *     order/    sets aside what has no time or cannot be believed, and sorts the rest
 *     steps/    looks ahead for the ends of steps, and cuts the run there into slices.h
 *     host/     follows each thread's spans, and gives them nodes
 *     device/   joins kernels and copies to their launches
 *     memory/   follows the live blocks
 *     time/     divides each step's time, once its slice has closed
 *     rows/     adds closed slices to the profile's rows and totals */
#pragma once

#include "profile/reduce/options.h"

/* A call's first device record is always in time if it comes within this long of its step's end. */
#define REDUCER_HORIZON_NS INT64_C(10000000000)

struct reducer;

/* Set `profile->process.input_kind` first. */
struct reducer *reducer_create(struct profile *profile, const struct reduce_options *options);

/* Adds a tape's record or watermark. Each thread's are in order, and threads mix in any way. */
void reducer_add(struct reducer *reducer, const struct tape_record *record);

/* Adds an import's record. They are in time order, but a call's work and end follow its begin. */
void reducer_add_in_order(struct reducer *reducer, const struct tape_record *record);

/* Has `function` called once, when the next step to end has closed. */
void reducer_want_checkpoint(struct reducer *reducer, checkpoint_function *function, void *context);

/* Restores a new reducer of a checkpoint's profile. The tape is then added from any place before
 * that step's end. Returns false if the state is unsound; the reducer can then only be freed. */
bool reducer_resume(struct reducer *reducer, const struct state_row *state);

/* Completes the profile and frees the reducer. */
void reducer_finish(struct reducer *reducer);
void reducer_free(struct reducer *reducer);
