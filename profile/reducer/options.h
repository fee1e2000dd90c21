/* What a command may ask of the reducer. */
#ifndef PROFILE_REDUCER_OPTIONS_H
#define PROFILE_REDUCER_OPTIONS_H

#include "profile/profile.h"

struct reduce_options {
    int64_t asked_step; /* is kept in full; or NONE */
    /* Replaces the marker that the job was recorded with. NULL keeps that, and "" is none. */
    const char *step_marker;
};

/* What a digest is made with. */
static const struct reduce_options reduce_defaults = {.asked_step = NONE};

#endif
