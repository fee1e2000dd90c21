/* When a process ends, its summary gives the verdict on the whole job. This module gathers the
 * findings for that, by reading the other ranks' tapes as far as they have come. */
#ifndef CLI_RECORDING_JOB_FINDINGS_H
#define CLI_RECORDING_JOB_FINDINGS_H

#include "profile/analysis/findings/findings.h"

/* It reads all ranks in the run folder, or of a large job those on this host. `is_partial` says
 * whether some were left out. The findings are finished, and the caller frees them. */
struct findings job_findings(const char *run_folder, const struct profile *ended, bool *is_partial);

#endif
