/* The findings of a whole job, for the summary that ends one of its processes. */
#ifndef CLI_RECORDING_JOB_FINDINGS_H
#define CLI_RECORDING_JOB_FINDINGS_H

#include "profile/analysis/findings/findings.h"

/* Adds the other ranks in the run folder as far as they have come: all, or of a large job those on
 * this host. `is_partial` says whether some were left out. */
struct findings job_findings(const char *run_folder, const struct profile *ended, bool *is_partial);

#endif
