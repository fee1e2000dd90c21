/* What the steps with ops show of a job's routine, for naming things in the steps without.
 *
 * A Python instruction that calls one op always calls that op, so the site of a glance names it.
 * And a step that launches the same kernels as the last one with ops launches them from the same
 * nodes.
 */
#pragma once

#include "profile/base/map.h"
#include "profile/reduce/slices.h"

struct routine_launch {
    string_id kernel;
    int64_t node;
    string_id module, source;
    int64_t traits; /* enum exec_trait */
};

struct routine {
    struct map
        ops_by_site; /* twice the name, plus 1 if autograd recorded it; 0 if it has several */
    struct routine_launch *launches, *new_launches; /* of the last whole step, and of this one */
    int64_t next; /* in `launches`, while this step keeps to them; or else INT64_MAX */
};

struct routine_op {
    string_id name; /* 0 if it is unknown */
    bool has_gradient;
};

/* For an op that lies in no other. */
void routine_note_op(struct routine *routine, int64_t site, struct routine_op op);
struct routine_op routine_op_at(const struct routine *routine, int64_t site);

/* For the call that has just been added to the slice. */
void routine_note_launch(struct routine *routine, const struct slice *slice, string_id kernel);

/* The launch that comes next if this step goes on as it has so far, or NULL. */
const struct routine_launch *routine_next_launch(const struct routine *routine);

void routine_end_slice(struct routine *routine, const struct slice *slice);

/* Returns the place of each call of the slice. A launch whose op was not recorded gets that of the
 * same launch in a step with ops. Once the two steps have gone different ways, only a kernel with a
 * single place gets it. The caller frees the array. */
struct routine_launch *routine_place_calls(const struct routine *routine,
                                           const struct slice *slice);

/* The launches are not saved, and come again with the next step that has ops. */
void routine_save(const struct routine *routine, struct state_row **rows);
void routine_restore(struct routine *routine, const struct profile *profile,
                     const struct state_row *row);

void routine_free(struct routine *routine);
