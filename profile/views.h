/* Groupings of a profile's figures. Each returns an array, largest first, that the caller frees. */
#ifndef PROFILE_VIEWS_H
#define PROFILE_VIEWS_H

#include "profile/profile.h"

struct view_row {
    const char *name;
    struct node_figures figures; /* `node` is one of the row's; `device` means nothing */
};

/* Of one step, or with NULL the mean over the averaged steps. In order of accelerator time, then
 * host time. */
struct view_row *view_nodes(const struct profile *profile, const struct detail *step);

struct named_amount {
    const char *name;
    int64_t amount, count;
};

/* Device time and events by the innermost op of their launch. Ties go by name. */
struct named_amount *view_innermost_ops(const struct profile *profile);

struct collective_total *view_collectives(const struct profile *profile);

/* The GPUs in use, or else the host; not by size. */
int64_t *view_devices(const struct profile *profile);

#endif
