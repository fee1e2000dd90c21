/* Puts the steps of several ranks on one clock. */
#ifndef PROFILE_ANALYSIS_RANKS_CLOCKS_H
#define PROFILE_ANALYSIS_RANKS_CLOCKS_H

#include "profile/reduce/device/collective_matching.h"

enum alignment {
    ALIGNED_AS_REFERENCE,
    ALIGNED_BY_HOST,        /* it shares a clock with an earlier rank */
    ALIGNED_BY_COLLECTIVES, /* which end together */
    ALIGNED_BY_WALL_CLOCK,
};

struct aligned_step {
    const struct profile *profile;
    const struct detail *step;
    struct collective *collectives; /* of the step and those around it */
    struct match *matches;
    int64_t offset;   /* add it to the profile's times */
    int64_t error_ns; /* the most that the ends of collectives then disagree; NONE if unknown */
    enum alignment alignment;
};

/* The caller has set each `profile` and `step`. */
void clocks_align(struct aligned_step *steps);

void aligned_steps_free(struct aligned_step *steps);

#endif
