/* A profile as tfprof's ProfileProto: an ExecProfile for each node and step. */
#ifndef CLI_EXPORTERS_TFPROF_H
#define CLI_EXPORTERS_TFPROF_H

#include "profile/base/error.h"
#include "profile/profile.h"

/* Writes the step `only`, or with NULL each step that was kept whole.
 * Appends their numbers to the array `steps`. */
int tfprof_write(const char *path, const struct profile *profile, const struct detail *only,
                 int64_t **steps, struct error *error);

#endif
