/* Says what a reader must know before trusting any figures: whose they are, whether they were
 * simulated, and what is missing. Every view prints the heading first and the losses later, or
 * adds both to its JSON, or puts them on stderr if its output has no place for them. */
#pragma once

#include "cli/format/json.h"
#include "profile/base/labels.h"
#include "profile/model/profile.h"

#define PARTIAL_STEP_NOTE "That step is too large to keep whole, so this is its last part."
#define SIMULATED_NOTE "SIMULATED: this ran on simgpu, so its device times are not a GPU's."

/* Returns such as "rank 0, python, pid 812 on node7", or the name of an imported file. */
struct label caveats_process_name(const struct profile *profile);

/* Names the process, and says if it was simulated. */
void caveats_print_heading(FILE *out, const char *prefix, const struct profile *profile);

/* Prints a line for each thing that is missing, and nothing for a whole recording. */
void caveats_print_losses(FILE *out, const struct profile *profile);

/* These print its three parts: how the process ended, what was not recorded, and what was lost. */
void caveats_print_ending(FILE *out, const struct profile *profile);
void caveats_print_gaps(FILE *out, const struct profile *profile);
void caveats_print_lost_records(FILE *out, const struct profile *profile);

/* Repeats the warnings that the agent gave during the run. */
void caveats_print_warnings(FILE *out, const struct profile *profile);

/* Adds "simulated" and "lost". */
void caveats_add_json(cJSON *object, const struct profile *profile);

/* Prints the heading and the losses on stderr, but only if there is something to say. */
void caveats_print_aside(const struct profile *profile);
