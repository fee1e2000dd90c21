/* Joins an import's device work to the calls that launched it, and finds what is missing. */
#ifndef PROFILE_INPUTS_IMPORT_IMPORT_LINKS_H
#define PROFILE_INPUTS_IMPORT_IMPORT_LINKS_H

#include "profile/inputs/import/import_types.h"

/* The calls must be in time order. Afterwards a work's correlation id is the index of its call, and
 * each call has its `first_work` and `lacks_kernel`. */
void import_links_make(struct import_events *events, const struct profile *profile);

#endif
