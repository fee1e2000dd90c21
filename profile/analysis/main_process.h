/* Decides which of a job's processes its user most likely means, since a job also has launchers,
 * data loaders and other helpers. */
#pragma once

#include "profile/model/profile.h"

bool profile_uses_gpu(const struct profile *profile);

/* A process matters more if it uses a GPU. Ties go to one with a rank, then to more GPU time, and
 * then to more steps. */
bool profile_matters_more(const struct profile *profile, const struct profile *other);
