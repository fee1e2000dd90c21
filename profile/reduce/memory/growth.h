/* Finds the sites whose live bytes rise step after step. Add to a site's trend at the end of each
 * step, and judge it at the end of the run. docs/reference/memory.md gives the rule. */
#pragma once

#include "profile/model/profile.h"

struct live_total {
    int64_t bytes, blocks;
};

/* What one site had live at the ends of steps, since they last fell. */
struct trend {
    struct live_total first, last;
    int64_t first_sample, last_rise;
    int64_t first_step; /* the number of the step at `first_sample` */
    int64_t rises;
    int64_t most_blocks_before; /* in earlier rises that ended in a fall */
};

/* `sample` counts the steps from 0, and `step` is that step's number. */
void trend_add(struct trend *trend, struct live_total now, int64_t sample, int64_t step);

/* `is_concatenation` is whether the site's op builds one block out of earlier ones. */
bool trend_is_growth(const struct trend *trend, int64_t last_sample, bool is_concatenation);
