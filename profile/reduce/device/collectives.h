/* The profile's collectives: a row for each recent one, and totals over the whole run. */
#ifndef PROFILE_REDUCE_DEVICE_COLLECTIVES_H
#define PROFILE_REDUCE_DEVICE_COLLECTIVES_H

#include "profile/base/map.h"
#include "profile/frameworks/names.h"

/* Adds each run that is known to have transferred something. `total_rows` indexes the totals by
 * pair_key(node, group). */
void collectives_add(struct profile *profile, struct names *names, struct map *total_rows,
                     const struct detail *detail);

/* Only between periods, since it moves rows. */
void collectives_drop_old(struct profile *profile);

#endif
