/* The verdict says in a sentence or two what matters most about a job. It joins what the top
 * findings say of themselves to a sentence on where the time goes, so it cannot disagree with the
 * list. Both functions take finished findings. */
#ifndef PROFILE_ANALYSIS_FINDINGS_VERDICT_H
#define PROFILE_ANALYSIS_FINDINGS_VERDICT_H

#include "profile/analysis/findings/findings.h"

struct label verdict_text(const struct findings *findings);

/* What limits the job's speed in one word, such as "gpu" or "input"; empty if that is unknown. */
const char *verdict_bound(const struct findings *findings);

#endif
