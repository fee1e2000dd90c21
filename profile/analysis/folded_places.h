/* Finds the largest places of a category of time, with the same place in repeated layers as one. */
#pragma once

#include "profile/analysis/time_split.h"
#include "profile/base/labels.h"

struct folded_place {
    struct time_total total; /* Its amounts are of all those layers, and its node is the largest. */
    struct label name;       /* It is "" outside every node. */
    int64_t of_places;       /* The category has so many, or none if this is 0. */
};

/* Returns up to `most`, the largest first; the caller frees the array. A place that comes up in at
 * most `left_out` steps follows all others. */
struct folded_place *folded_places(const struct time_split *split, enum time_category category,
                                   int64_t left_out, int64_t most);

/* Returns the first of those. */
struct folded_place largest_folded_place(const struct time_split *split,
                                         enum time_category category, int64_t left_out);
