/* This writes kept steps as PyTorch profiler traces, for HolisticTraceAnalysis and its like. Fill
 * in the processes, choose the steps, and write. Each file is marked as steptape's, so that a later
 * export into its folder can tell it from a real trace. */
#pragma once

#include "profile/base/error.h"
#include "profile/model/profile.h"

struct kineto_export {
    struct profile **profiles;
    int64_t count;
    int64_t first, last; /* the numbers of the steps */
};

/* Chooses step `asked`, or with NONE the longest unbroken row of steps. Returns false unless every
 * process has kept the choice whole. */
bool kineto_choose_steps(struct kineto_export *export, int64_t asked);

/* Writes one process to `path`, or with `is_folder` a file for each process into it. */
int kineto_write(const char *path, bool is_folder, const struct kineto_export *export,
                 struct error *error);
