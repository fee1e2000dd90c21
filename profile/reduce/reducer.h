/* The streaming reducer: records in, a profile out. It serves tapes and imported traces alike.
 *
 *   records -> sorter -> step finder -> host, launches, ledgers -> open slices -> totals, keeper
 *
 * Name fields of records are ids in the profile's strings. */
#ifndef PROFILE_REDUCE_REDUCER_H
#define PROFILE_REDUCE_REDUCER_H

#include "profile/model/checkpoint_rows.h"
#include "profile/reduce/options.h"

/* A call's first device record is always in time if it comes within this long of its step's end. */
#define REDUCER_HORIZON_NS INT64_C(10000000000)

struct reducer;

/* Set `profile->process.input_kind` first. */
struct reducer *reducer_create(struct profile *profile, const struct reduce_options *options);

/* For a tape: each thread's records in their order, the threads mixed in any way, and watermarks.
 */
void reducer_add(struct reducer *reducer, const struct tape_record *record);

/* For an import: all records in time order, but each call's work and end straight after its begin.
 */
void reducer_add_in_order(struct reducer *reducer, const struct tape_record *record);

/* Gets the reducer's state as of `time`, the end of the profile's last step. It may add rows. */
typedef void checkpoint_function(void *context, int64_t time, struct state_row **state);

/* Has `function` called once, when the next step to end has closed. */
void reducer_want_checkpoint(struct reducer *reducer, checkpoint_function *function, void *context);

/* For a new reducer of a checkpoint's profile. The tape is then added from any place before that
 * step's end. Returns false if the state is unsound; the reducer can then only be freed. */
bool reducer_resume(struct reducer *reducer, const struct state_row *state);

/* Completes the profile and frees the reducer. */
void reducer_finish(struct reducer *reducer);
void reducer_free(struct reducer *reducer);

#endif
