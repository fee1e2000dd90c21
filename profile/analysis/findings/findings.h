/* One ranked list of what is wrong with a job. `advise` prints it, and the verdict is its top:
 *
 *   how the job died  >  a hang  >  a late rank  >  the largest recurring loss  >  GPU-bound */
#ifndef PROFILE_ANALYSIS_FINDINGS_FINDINGS_H
#define PROFILE_ANALYSIS_FINDINGS_FINDINGS_H

#include "profile/analysis/ranks/ranks.h"
#include "profile/analysis/usual_step.h"

/* Besides the categories of time. */
enum {
    FINDING_IMBALANCE = CATEGORY_COUNT,
    FINDING_GROWTH,
    /* These outrank any saving, the last one most. */
    FINDING_STRAGGLER,
    FINDING_HANG,
    FINDING_CRASH,
    FINDING_OUT_OF_MEMORY,
    FINDING_KIND_COUNT
};

enum {
    LEAST_SAVING_PERCENT = 5
};

struct finding {
    int kind;
    int64_t process; /* how many were added before its own */
    int64_t rank, device;
    /* Of a usual step's nanoseconds; for growth, of the peak's bytes. NONE for a death or a hang.
     */
    int64_t saving, whole;
    struct activity place; /* the largest; for growth, `ns` is its bytes per step */
    int64_t places;
    int64_t steps, of_steps; /* that it comes up in */
    /* Of a category of time, in the time split's mean step. `ns` is all of it. */
    int64_t ns, kernels, kernel_ns, idle_ns, host_input_ns;
    bool is_queued;         /* of short gaps: nearly all are before work that has been launched */
    struct activity behind; /* of a synchronisation: long host work that it left uncovered */
    /* Of a death. */
    int64_t step;
    struct failed_request {
        int64_t bytes, allocated;
        int64_t cause;  /* enum failure_cause */
        int64_t traits; /* enum exec_trait */
        bool is_in_step, is_tensorflow;
    } request;
};

/* What can be said of one process's time. */
enum time_verdict {
    VERDICT_GPU_BOUND,
    VERDICT_LOSS,    /* the largest finding about time */
    VERDICT_UNCLEAR, /* most of what the GPU does not compute has no known cause, or many */
    /* From here on there is too little to judge. */
    VERDICT_FEW_STEPS,
    VERDICT_START_UP, /* is most of a trace without steps */
    VERDICT_MISSING_KERNELS,
    VERDICT_UNKNOWN_DEVICE,
    VERDICT_IDLE_STEPS,
    VERDICT_NO_GPU_WORK,
    VERDICT_NO_TIMES,
};

/* Of a process's busiest GPU. */
struct judgement {
    enum time_verdict verdict; /* a judged one is VERDICT_UNCLEAR until findings_finish() */
    int64_t rank, device;
    int64_t steps; /* that the process has */
    struct mean_step mean;
    struct usual_step usual;
    struct activity stall_place;
};

/* Evaluations or saves that take much of the loop, in the process where they take most. */
struct between_steps {
    enum run_phase phase;
    int64_t rank;
    int64_t count, ns, mean_ns, loop_ns;
};

struct findings {
    struct ranks ranks;           /* which has the texts */
    struct finding *all;          /* once finished, one of each kind, in their order */
    struct judgement *judgements; /* by process */
    struct finding *idle_gpus;    /* the largest loss of each GPU that is not a process's busiest */
    /* From findings_finish(). */
    struct between_steps *between_steps;
    const struct finding *loss;      /* the first of `all` that is about time, or NULL */
    const struct judgement *speaker; /* whose time stands for the job's */
    int64_t unexplained_ns;          /* in the speaker's usual step, if it matters; else 0 */
};

void findings_add(struct findings *findings, const struct profile *profile);

/* Needs at least one process. */
void findings_finish(struct findings *findings);

/* Finished, for that process alone. */
struct findings findings_of(const struct profile *profile);

/* NULL if there is none. */
const struct finding *findings_find(const struct findings *findings, int kind);

/* The rank that was added as that process. */
const struct rank *findings_rank(const struct findings *findings, int64_t process);

/* The process that the verdict is about. */
const struct rank *findings_subject(const struct findings *findings);

/* After running out of memory, nothing is said about time. */
static inline bool findings_judge_time(const struct findings *findings)
{
    return findings->speaker->verdict < VERDICT_FEW_STEPS &&
           !findings_find(findings, FINDING_OUT_OF_MEMORY);
}

static inline bool finding_is_worthwhile(int64_t saving, int64_t whole)
{
    return saving > 0 && saving >= whole / 100 * LEAST_SAVING_PERCENT;
}

static inline bool findings_ran_out_of_memory(const struct findings *findings)
{
    return findings_find(findings, FINDING_OUT_OF_MEMORY);
}

/* Whether it is a death or a hang. */
static inline bool finding_stops_job(const struct finding *finding)
{
    return finding->kind >= FINDING_HANG;
}

/* The name of the command that says more about the top finding, or NULL if there is none. */
static inline const char *findings_next_command(const struct findings *findings)
{
    if (!arrlen(findings->all))
        return NULL;
    int kind = findings->all->kind;
    if (kind == FINDING_HANG || kind == FINDING_STRAGGLER || kind == FINDING_IMBALANCE)
        return "ranks";
    if (kind == FINDING_GROWTH || kind == FINDING_OUT_OF_MEMORY)
        return "memory";
    return kind == FINDING_CRASH ? "summary" : "path";
}

void findings_free(struct findings *findings);

#endif
