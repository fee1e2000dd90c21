/* Groupings of a profile's figures. Each returns an array, largest first, that the caller frees. */
#ifndef PROFILE_ANALYSIS_RANKINGS_H
#define PROFILE_ANALYSIS_RANKINGS_H

#include "profile/model/profile.h"

struct ranked_node {
    const char *name;
    struct node_figures figures; /* `node` is one of the row's; `device` means nothing */
};

/* Of one step, or with NULL the mean over the averaged steps. In order of accelerator time, then
 * host time. */
struct ranked_node *ranked_nodes(const struct profile *profile, const struct detail *step);

struct named_amount {
    const char *name;
    int64_t amount, count;
};

/* Device time and events by the innermost op of their launch. Ties go by name. */
struct named_amount *ranked_innermost_ops(const struct profile *profile);

struct collective_total *ranked_collectives(const struct profile *profile);

/* The GPUs in use, or else the host; not by size. */
int64_t *ranked_devices(const struct profile *profile);

#endif
