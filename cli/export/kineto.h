/* This writes kept steps as a PyTorch profiler trace, for HolisticTraceAnalysis and its like. The
 * file is marked as steptape's, so that a later export can tell it from a real trace. */
#ifndef CLI_EXPORT_KINETO_H
#define CLI_EXPORT_KINETO_H

#include "profile/base/error.h"
#include "profile/model/profile.h"

/* Writes the kept steps numbered from `first` to `last`. Times count from `base_time`, in
 * nanoseconds since 1970, which is not after the profile's own. */
int kineto_write(const char *path, const struct profile *profile, int64_t first, int64_t last,
                 int64_t base_time, struct error *error);

/* Returns whether kineto_write() wrote that file. */
bool kineto_is_export(const char *path);

#endif
