/* A note tells of lost time that is no finding, because a remedy would not shorten the usual step:
 * a GPU that is idle but not the busiest, or frequent evaluations and saves. Idle GPUs are added
 * for each process, and their sentences are finished when the whole job is known. */
#ifndef PROFILE_ANALYSIS_FINDINGS_NOTES_H
#define PROFILE_ANALYSIS_FINDINGS_NOTES_H

#include "profile/analysis/findings/timing.h"

struct note {
    int64_t rank, device, count;
    const char *key;      /* the category of an idle GPU's largest loss, "evaluation" or "save" */
    int64_t ns, whole_ns; /* of that GPU's mean step, or of the training loop */
    int64_t mean_ns;      /* of one evaluation or save */
    struct label sentence;
};

void notes_add_idle_gpus(struct note **notes, struct ranks *ranks, const struct timing *timing,
                         const struct time_split *splits);
void notes_finish_idle_gpus(struct note *notes, const struct ranks *ranks, bool is_gpu_bound);

/* Evaluations and saves each get a note if they take much of the loop. It is about the process
 * where they take most. The caller frees the array. */
struct note *notes_between_steps(const struct ranks *ranks);

#endif
