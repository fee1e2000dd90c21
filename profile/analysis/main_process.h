/* Which of a job's processes is the one that its user means. */
#ifndef PROFILE_ANALYSIS_MAIN_PROCESS_H
#define PROFILE_ANALYSIS_MAIN_PROCESS_H

#include "profile/model/profile.h"

bool profile_uses_gpu(const struct profile *profile);

/* Goes by the use of a GPU, then by having a rank, then by GPU time, then by steps. */
bool profile_matters_more(const struct profile *profile, const struct profile *other);

#endif
