/* The findings of a job are one ranked list of what is wrong with it. `advise` prints the list, and
 * the verdict is its top:
 *
 *   how the job died  >  a hang  >  a late rank  >  the largest recurring loss  >  GPU-bound
 *
 * Start with a zeroed `struct findings`, call findings_add() for each process, and then
 * findings_finish() once. After that the list has at most one finding of each kind and
 * pattern, and nothing here points into a profile. This module names no kind: finding.h says how to
 * add one. */
#pragma once

#include "profile/analysis/findings/finding.h"

/* The verdict on a job that ran out of memory starts with this. */
#define OUT_OF_MEMORY_ON "Out of memory on "

/* What bounds the job's steps. */
enum time_verdict {
    VERDICT_NONE, /* There is too little to judge, or the job ran out of memory. */
    VERDICT_GPU_BOUND,
    VERDICT_LOSS,    /* It is bound by `findings.loss`. */
    VERDICT_UNCLEAR, /* Most of the lost time has no known cause, or has many. */
};

/* A note tells of lost time that is no finding, because a remedy would not shorten the usual step:
 * a GPU that is idle but not the busiest, or frequent evaluations and saves. */
struct note {
    int64_t rank, device, count;
    int64_t process;      /* its serial number */
    const char *key;      /* the category of an idle GPU's largest loss, "evaluation" or "save" */
    int64_t ns, whole_ns; /* of that GPU's mean step, or of the training loop */
    int64_t mean_ns;      /* of one evaluation or save */
    struct label sentence;
};

/* A failed guard or a graph break of torch.compile, or a recompilation by JAX. Its texts are in the
 * strings of the ranks. */
struct compiler_reason {
    int64_t process;
    enum clue_kind kind;
    string_id source, text;
    int64_t count;
};

struct findings {
    struct ranks ranks; /* The places of all findings have their texts in its strings. */
    struct finding *all;
    struct timing *timings; /* by process */
    struct note *idle_gpus;
    struct compiler_reason *compiler_reasons; /* by process, and then the most frequent first */
    /* findings_finish() fills in the rest. */
    const struct rank **ranks_by_process;
    struct note *between_steps;
    struct finding *latent; /* of the representative, and not in `all` */
    enum time_verdict verdict;
    const struct finding *loss;          /* the largest recurring loss of time, or NULL */
    const struct timing *representative; /* of the process whose time stands for the job's */
    int64_t unexplained_ns;              /* in that process's usual step, if it matters; else 0 */
};

void findings_add(struct findings *findings, const struct profile *profile);

/* At least one process must have been added. */
void findings_finish(struct findings *findings);

/* Returns the finished findings of that process alone. */
struct findings findings_of(const struct profile *profile);

void findings_free(struct findings *findings);

/* Adds a finding about that rank, with no device and no saving, for a kind's detection to fill in.
 * The pointer is valid until the next one is added. */
struct finding *findings_put(const struct detection *detection, const struct rank *rank);

/* findings_add() and findings_finish() call these. */
void notes_add(struct findings *findings, const struct timing *timing,
               const struct time_split *splits);
void notes_finish(struct findings *findings);
void compiler_reasons_add(struct findings *findings, const struct profile *profile);

struct description findings_describe(const struct findings *findings,
                                     const struct finding *finding);

/* Such as ", in 2 of 20 steps"; empty if there is only one. */
struct label finding_frequency(const struct description *text);

/* These give the verdict in a sentence or two, and what limits the job in a word such as "gpu" or
 * "input". That word is empty if it is unknown. */
struct label verdict_text(const struct findings *findings);
const char *verdict_bound(const struct findings *findings);

/* Whether any finding has that priority. */
bool findings_have(const struct findings *findings, enum finding_priority priority);

/* Returns the rank of the process that the verdict is about. */
const struct rank *findings_subject(const struct findings *findings);

static inline const struct rank *findings_rank(const struct findings *findings, int64_t process)
{
    return findings->ranks_by_process[process];
}

static inline const struct rank *findings_representative_rank(const struct findings *findings)
{
    return findings_rank(findings, findings->representative - findings->timings);
}

/* Whether the top finding is a death, a hang or a late rank, and so of one process in particular.
 */
static inline bool findings_single_out_process(const struct findings *findings)
{
    return arrlen(findings->all) && findings->all->kind->priority > PRIORITY_SAVING;
}

static inline bool findings_died_or_hung(const struct findings *findings)
{
    return arrlen(findings->all) && finding_stops_job(findings->all);
}

static inline bool findings_ran_out_of_memory(const struct findings *findings)
{
    return findings_have(findings, PRIORITY_OUT_OF_MEMORY);
}

/* Returns the name of the command that says more about the top finding, or NULL. */
static inline const char *findings_next_command(const struct findings *findings)
{
    return arrlen(findings->all) ? findings->all->kind->next_command : NULL;
}
