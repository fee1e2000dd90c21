/* Reduces the events that an importer has collected. It sorts them, joins work to its launches, and
 * plays them to the reducer as the records of a tape. */
#ifndef PROFILE_INPUTS_IMPORT_IMPORT_EVENTS_H
#define PROFILE_INPUTS_IMPORT_IMPORT_EVENTS_H

#include "profile/inputs/import/import_types.h"
#include "profile/reduce/options.h"

/* For sorting any kind of event. */
int import_moment_order(const void *a, const void *b);

/* Sorts the events and reduces them into the profile. */
void import_events_reduce(struct import_events *events, struct profile *profile,
                          const struct reduce_options *options);

void import_events_free(struct import_events *events);

#endif
