/* A finding is one thing that is wrong with a job, such as that its GPU waits for input.
 *
 * Each kind of finding is one `struct finding_kind`, which has both its detection and its text.
 * The kinds are in a table for each subject. To add a kind, add it to one of those tables: the
 * ranking, the verdict and every output then take it up.
 *
 * A kind's functions are called in this order: `detect` for each process, `detect_in_job` once,
 * and `describe` whenever one of its findings is shown. A profile may be freed after `detect`, so
 * a finding must hold all that `describe` needs. */
#pragma once

#include "profile/analysis/findings/timing.h"

struct findings;
struct remedies;
struct waste_survey;

/* A finding of higher priority comes first, whatever the others could save. */
enum finding_priority {
    PRIORITY_SAVING, /* These go by the share of a step, or of the peak, that they could save. */
    PRIORITY_LATE_RANK,
    PRIORITY_HANG,
    PRIORITY_DEATH, /* Of several deaths, the earliest comes first. */
    PRIORITY_OUT_OF_MEMORY,
};

struct finding {
    const struct finding_kind *kind;
    int64_t kind_index;      /* of the kind among all kinds, which breaks ties */
    int64_t process;         /* how many processes were added before its own */
    int64_t rank, device;    /* NONE if it is about none */
    int64_t saving, whole;   /* of a usual step's nanoseconds or of the peak's bytes; or NONE */
    int64_t steps, of_steps; /* in how many it comes up; 0 if that is not counted */
    bool is_urgent;          /* It comes first among those of its priority. */
    /* These are for faster kernels in a job that is not GPU-bound. One that follows comes after the
     * causes of idle time. A latent one would not shorten a step yet, and `saving` is GPU time. */
    bool follows_losses, is_latent;
    struct timed_place place;
    int64_t ranked_saving; /* If this is not 0, it is ranked as if it could save only so much. */
    enum time_category category; /* that a pattern has most of its time in; or 0 for the kind's */
    void *details; /* whatever else its kind keeps, from malloc(); freed with the finding */
};

/* A description is the text of a finding. `describe` gets it with the members up to `device` set,
 * and with a headline, a place and the kind's remedy, which it may replace. It adds the rest. */
struct description {
    const struct findings *findings;
    const struct ranks *ranks;
    const struct finding *finding;
    const struct timing *timing; /* of the finding's process */
    struct label device;         /* the finding's, such as "gpu:1 of rank 3" */

    const char *pattern; /* the kind's, unless `describe` or `refine` has recognised one; or NULL */
    struct label headline, evidence, place, remedy;
    /* The job's verdict if this finding leads; empty if it is too small for that. A loss of time
     * that leaves this or its clause empty speaks by its evidence. */
    struct label verdict;
    /* Whether the verdict goes on with the next finding, or with where the time goes. */
    bool verdict_goes_on;
    /* A loss of time also has a clause that follows "It" in the verdict of a job that is bound by
     * something else, such as "waits for input data for 6.0% of a step". */
    struct label clause;
    struct label action; /* A saving of kernels names its remedy, such as "mixed precision". */
    const struct remedies *remedies; /* of running out of memory, or NULL */
    /* JSON gets these after the members that all findings have. A NULL key ends them. */
    struct finding_figure {
        const char *key;
        int64_t value;
    } figures[8];
};

/* A kind's detection gets this. The members from `profile` on are NULL in `detect_in_job`.
 * claims.h changes `splits` and `timing`. */
struct detection {
    struct findings *findings;
    const struct finding_kind *kind;
    int64_t kind_index;
    const struct rank *rank; /* of the process; in `detect_in_job`, the lowest */
    const struct profile *profile;
    struct time_split *splits; /* the busiest GPU's first; NULL if there are none */
    struct timing *timing;
    struct waste_survey *survey; /* empty if time cannot be judged */
};

struct finding_kind {
    const char *key; /* in JSON and CSV */
    const char *title;
    /* Either may be NULL. They add findings with findings_put(). The second is called when the
     * ranks have been compared, and may also correct what the first has added. */
    void (*detect)(const struct detection *detection);
    void (*detect_in_job)(const struct detection *detection);
    void (*describe)(struct description *text);
    /* If this is not NULL, it follows `describe`, and may put a known pattern's words in. */
    void (*refine)(struct description *text);
    /* A known pattern has an entry of its own, with the `key` of the general kind and this name. */
    const char *pattern;
    enum finding_priority priority;
    bool saves_memory; /* and not time */
    /* It saves kernels. Its `detect` decides whether they matter, and it is never the `bound`. */
    bool saves_compute;
    enum time_category category; /* of the time that it explains, or 0 */
    unsigned kernel_signs; /* If not 0, it is about those kernels of its place that have one. */
    const char *bound;     /* the verdict's `bound` in JSON, if not the category's key or `key` */
    const char *symptom;   /* words of the evidence, for kinds that share a `describe` */
    const char *remedy;
    const char *next_command; /* the name of the command that says more */
};

/* Each table ends with a kind of zeros. */
extern const struct finding_kind time_findings[], rank_findings[], memory_findings[],
    collector_findings[], death_findings[], pattern_findings[], compiler_findings[],
    layout_findings[], product_findings[], fusion_findings[], checkpointing_findings[],
    health_findings[];

/* Whether it is a death or a hang. */
static inline bool finding_stops_job(const struct finding *finding)
{
    return finding->kind->priority >= PRIORITY_HANG;
}
