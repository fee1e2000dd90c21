/* One change to a job that ran out of memory, with what it would bring. */
#pragma once

#include "profile/base/labels.h"

#include <stdbool.h>

/* A peak of the bytes in tensors, as torch.cuda.max_memory_allocated() gives it. */
struct prediction {
    int64_t bytes;
    bool is_lower_bound; /* otherwise it is an estimate */
    int64_t guess;       /* with what usually follows a bound. It is too rough ever to be shown. */
};

enum fit {
    FIT_UNKNOWN,
    FIT_YES,
    FIT_LIKELY,   /* if the part of the step that the job never reached is like most */
    FIT_DOUBTFUL, /* only the guess is too much */
    FIT_NO
};

struct remedy {
    const char *kind; /* its key in JSON */
    struct label action;
    int64_t factor;          /* by which the batch, the loss or the state is divided, or NONE */
    int64_t saving;          /* NONE unless it can be proved */
    bool is_saving_estimate; /* otherwise it is a lower bound */
    int64_t rank;            /* the highest comes first; it is mostly a guess at the saving */
    struct prediction peak;
    enum fit fit;
    bool blames_site; /* The fault is at `site`, and not at the request that failed. */
    int64_t site;
};
