/* The profile and timelines at the top of a run folder are those of the job's main process. Each
 * process writes its own into its tape folder, from where they move up, and perhaps back. */
#ifndef CLI_RECORDING_TOP_LEVEL_H
#define CLI_RECORDING_TOP_LEVEL_H

#include "profile/model/profile.h"

/* Moves the process's results up, unless those of one that matters more are there, or the user has
 * a file of such a name. Returns whether it did. */
bool top_level_take(const char *run_folder, const struct profile *profile);

#endif
