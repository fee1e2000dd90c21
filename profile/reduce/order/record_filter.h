/* Keeps two sorts of record from the rest of the reducer. Those with no place in time, such as
 * warnings and names, go straight into the profile. Malformed ones count as losses. */
#pragma once

#include "profile/model/profile.h"

/* Returns whether the record was one of those, and so has been dealt with. */
bool record_filter_takes(struct profile *profile, const struct tape_record *record);

/* Whether reading the record again, as after a checkpoint, would count it twice. */
static inline bool record_filter_accumulates(const struct tape_record *record)
{
    return record->kind == TAPE_LOSS || record->kind == TAPE_WARNING ||
           record->kind == TAPE_THREAD_NAME || record->kind == TAPE_EXTRA_BUFFER;
}
