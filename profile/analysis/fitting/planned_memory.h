/* Advice on memory for a framework that plans each call's memory as it compiles, as XLA does. Its
 * need cannot be predicted from what was live, but its holders say what each part is for. */
#pragma once

#include "profile/analysis/fitting/room.h"

/* Whether memory that grew with each step is a large part of what was live at a failure. */
bool planned_memory_has_leaked(const struct profile *profile, const struct snapshot *failure);

/* What to do about a failure. The profile's framework must have `memory_remedies`. */
struct label planned_memory_advice(const struct profile *profile, const struct snapshot *failure,
                                   enum failure_cause cause);

/* A call's new parameters and optimizer state that were live beside the old ones. */
struct undonated_state {
    int64_t bytes;
    int64_t site; /* of the outputs */
};

struct undonated_state planned_memory_undonated(const struct profile *profile,
                                                const struct snapshot *snapshot);
