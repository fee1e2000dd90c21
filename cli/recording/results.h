/* The files that a finished process leaves for its user. */
#ifndef CLI_RECORDING_RESULTS_H
#define CLI_RECORDING_RESULTS_H

#include "profile/profile.h"

/* Writes profile.pb, the timelines and lastly the short summary, which it also returns for the
 * caller to free. An auxiliary process beside others gets only an empty summary. */
char *results_write(const char *run_folder, const struct profile *profile);

bool results_are_written(const char *tape_folder);

/* Moves what a run of this rank, or of any if it is NONE, left in the folder into a new subfolder.
 * Returns that, for the caller to free, or NULL if there was nothing. */
char *results_set_aside(const char *run_folder, int64_t rank, bool even_unfinished);

#endif
