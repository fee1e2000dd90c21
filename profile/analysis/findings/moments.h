/* Finds the moment of a kept step that best shows a finding, so that a timeline can open there.
 *
 * It goes by what the finding's kind says of itself, and names no kind. A loss of time is shown in
 * the typical step if it comes up there, and otherwise in the kept step that has most of it. */
#pragma once

#include "profile/analysis/findings/findings.h"

enum moment_kind {
    MOMENT_STEP, /* No part of the step shows it better than the whole. */
    MOMENT_LOST_TIME,
    MOMENT_WORK,
    MOMENT_OP,
    MOMENT_ALLOCATION,
    MOMENT_FAILED_REQUEST,
    MOMENT_SUSPECT,  /* the launch that is likeliest to have caused a device error */
    MOMENT_SUSPECTS, /* from the first such launch to the last, if none stands out */
    MOMENT_LAST_OP,  /* before an uncaught exception */
    MOMENT_END,      /* of the recording */
    MOMENT_KIND_COUNT,
};

struct moment {
    const struct detail *step; /* It is NULL if the step that would show it was not kept. */
    enum moment_kind kind;
    int64_t start, end; /* They are equal for an instant. */
};

/* `profile` is that of the finding's process, with its kept steps. */
struct moment finding_moment(const struct findings *findings, const struct finding *finding,
                             const struct profile *profile);
