/* Histograms of the figures of merged steps.
 *
 * The reducer adds each step as it merges it. An analysis takes a histogram and adds the rows that
 * are not merged, which gives medians and counts for the whole run. */
#pragma once

#include "profile/base/map.h"
#include "profile/base/statistics.h"
#include "profile/model/profile.h"

/* A time's bin is within this fraction of it, 0.2%. That of a category is within 3.2%. */
enum {
    BIN_ERROR_FRACTION = 512
};

/* Counts a step that is being merged. `indexes` starts empty, and the caller frees it. */
void step_bins_add(struct profile *profile, struct map *indexes, const struct step *step);

/* Adds one histogram, of the merged steps only, to a growable array. */
void step_bins_append(struct sample **samples, const struct profile *profile,
                      struct bin_series series);
