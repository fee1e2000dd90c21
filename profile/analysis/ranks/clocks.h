/* Puts one step of several ranks on a common clock, for the merged timeline. The first rank's clock
 * is the reference. clocks_align() gives each other rank an offset, by the first way in
 * `enum alignment` that applies, and aligned_steps_free() frees the array with what it holds. */
#pragma once

#include "profile/reduce/device/collectives.h"

enum alignment {
    ALIGNED_AS_REFERENCE,
    ALIGNED_BY_HOST,        /* It shares a clock with an earlier rank. */
    ALIGNED_BY_COLLECTIVES, /* A collective ends on all ranks together. */
    ALIGNED_BY_WALL_CLOCK,
};

struct aligned_step {
    const struct profile *profile;
    const struct detail *step;
    struct collective *collectives; /* These are of the step and those around it. */
    struct match *matches;
    int64_t offset;   /* Add it to the profile's times. */
    int64_t error_ns; /* The ends of collectives then disagree by at most this, or it is NONE. */
    enum alignment alignment;
};

/* The caller has set each `profile` and `step`. */
void clocks_align(struct aligned_step *steps);

void aligned_steps_free(struct aligned_step *steps);
