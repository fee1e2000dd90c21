/* A framework or library, as far as its names and its advice differ from those of others.
 *
 * Each is one file in this folder that defines `const struct framework NAME_framework`, where the
 * build finds it. The names of all of them apply to every profile, since one job may use several.
 * The rest applies only to the framework that the process reported, which framework_of() finds. */
#pragma once

#include "profile/frameworks/name_traits.h"
#include "profile/frameworks/pattern_rules.h"
#include "profile/model/profile.h"

struct name_rule {
    enum name_match {
        WHOLE,    /* a pattern of fnmatch() with FNM_EXTMATCH, for the whole name */
        ANY_CASE, /* such a pattern, in either case */
        /* Texts in lower case, joined by "|". One must start a word of the demangled name, in
         * either case: so "nccl" finds "ncclDevKernel" but not "CpAsyncCluster". */
        ANY_WORD,
    } match;
    const char *pattern;
    name_traits traits;
};

/* What a report calls the place where time went, if its node's path would tell the user little. */
struct place_name {
    const char *pattern; /* for the whole path */
    const char *text;
    bool is_only_for_input;
};

/* What to do about a kind of finding, where the usual advice is for another framework. */
struct own_remedy {
    const char *key; /* of the kind */
    const char *text;
};

/* What to do about running out of memory: if the pool is too small, and by the largest part. */
struct memory_remedies {
    const char *pool;
    const char *outputs, *temporaries; /* of the call that failed */
    const char *arrays;                /* that were live before it */
};

struct framework {
    const struct name_rule *rules;        /* ends with {0} */
    const struct place_name *place_names; /* ends with {0}, or is NULL; the first match wins */
    /* If a path starts with a label that has a slash of its own, the length up to and including
     * that slash, or else 0. May be NULL. */
    int (*label_head)(const char *path);
    /* These three are for known patterns. Each ends with {0}, or is NULL. */
    const struct sign_rule *signs;
    const struct library_check *checks;
    const struct compiler_remedy *compiler_remedies;

    /* A library has none of the rest, and a framework needs the first four texts. */
    const char *name;                 /* as its adapter or importer reports it */
    const char *fragmentation_remedy; /* the setting that makes its allocator fragment less */
    const char *why_no_memory;        /* said of a file from its profiler that has no allocations */
    const char *workers_settings;     /* with which its input pipeline loads ahead */
    const char *no_workers_setting;   /* makes the training thread load batches itself; or NULL */
    const char
        *async_copy_advice;   /* how to copy to the GPU without waiting, as a clause; or NULL */
    const char *why_no_flops; /* NULL if its ops have formulas */
    const struct own_remedy *remedies;                 /* ends with {0}, or is NULL */
    const struct memory_remedies *memory_remedies;     /* NULL unless its compiler plans memory */
    const char *sanitizer_setting, *no_graphs_setting; /* for device errors; NULL for PyTorch's */
    const char *trivial_op;  /* a frequent op that does next to no work, or NULL */
    bool names_holders;      /* by what they are for, and not by the op that happened to allocate */
    bool is_never_auxiliary; /* a process that reports it is a real job, and no launcher */
};

/* The list ends with a NULL. */
extern const struct framework *const frameworks[];

/* A process that reported none of them is taken for PyTorch. */
const struct framework *framework_of(const struct profile *profile);

/* NULL if the usual advice holds, as it does if `framework` is NULL. */
const char *framework_remedy(const struct framework *framework, const char *key);

/* Whether the process, like a launcher, is not part of the job's work: it used no GPU and marked
 * no steps. */
bool process_is_auxiliary(const struct profile *profile);
