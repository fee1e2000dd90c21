/* Says which Python functions a GPU was idle for, from the samples of their stacks. */
#pragma once

#include "profile/analysis/time_split.h"

struct python_function {
    string_id source;
    int64_t ns, mean_ns;     /* in all of the split's steps, and in one */
    int64_t wall_ns;         /* of all those steps */
    int64_t steps;           /* at least this many had some of it */
    int64_t steps_by_ops[2]; /* those without ops, and with */
    int64_t activity;        /* the enum tape_activity that took longest */
    int64_t activity_ns[TAPE_ACTIVITY_COUNT];
};

/* Returns those in one category of time, or with NONE in any, the longest first. The caller frees
 * the array. */
struct python_function *python_functions(const struct time_split *split, int64_t category);

/* The same in all the evaluations, or saves, of the run. `kind` is an enum non_step_kind. */
struct python_function *python_functions_in_non_steps(const struct time_split *split, int64_t kind);

/* Such as "sleeping", or "sleeping (59%) or computing (41%)". */
struct label python_function_doing(const struct python_function *function);
