/* Keeps the main process's profile and timelines at the top of the run folder. Each process writes
 * its results into its own tape folder. From there they move up, and they move back if a process
 * that profile_matters_more() prefers ends later. */
#pragma once

#include "profile/model/profile.h"

/* Moves the process's results up, unless those of one that matters more are there, or the user has
 * a file of such a name. */
void main_results_promote(const char *run_folder, const struct profile *profile);

/* Returns the path from the run folder to the step's timeline, or NULL. The caller frees it. */
char *main_results_find_timeline(const struct profile *profile, const struct detail *step);
