/* Decides whether idle time goes to a sampled Python stack, or stays at the op or fetch that the
 * host's own records give. */
#pragma once

#include "profile/reduce/slices.h"
#include "profile/reduce/time/place_sums.h"

/* Moves the place, where the GPU idles for `ns`, to the stretch's stack. Returns false if the place
 * says more as it is. After a synchronisation, `synchroniser` is the stretch of the thread that
 * made it, if that was sampled. Otherwise it is NULL. */
bool sampled_place(const struct profile *profile, const struct slice *slice,
                   const struct sampled_stretch *stretch,
                   const struct sampled_stretch *synchroniser, int64_t ns,
                   struct time_place *place);
