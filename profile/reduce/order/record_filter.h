/* Sorts out the records that have no place in time, and those that cannot be believed. */
#ifndef PROFILE_REDUCE_ORDER_RECORD_FILTER_H
#define PROFILE_REDUCE_ORDER_RECORD_FILTER_H

#include "profile/model/profile.h"

/* Takes such a record into the profile, and returns whether it was one. */
bool record_filter_takes(struct profile *profile, const struct tape_record *record);

/* Whether it adds to the profile each time that it is taken. */
static inline bool record_filter_accumulates(const struct tape_record *record)
{
    return record->kind == TAPE_LOSS || record->kind == TAPE_WARNING ||
           record->kind == TAPE_THREAD_NAME || record->kind == TAPE_EXTRA_BUFFER;
}

#endif
