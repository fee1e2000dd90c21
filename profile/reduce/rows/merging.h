/* Keeps the tables of steps, evaluations and saves at a fixed size, however long the job runs.
 *
 * Old rows go to the row files, and those of one group that are alike become one merged row. A
 * group is a range of serials, whose length doubles whenever there are too many merged rows. Rows
 * that some figure names, such as a kept step or the highest peak, are never merged. */
#pragma once

#include "profile/reduce/time/time_sweep.h"

/* A row's serial is how many steps and non-steps came before it. */
int64_t merging_next_serial(const struct profile *profile);

/* This moves rows, so call it only between periods. It corrects the indexes that point at them. */
void merging_merge_old_rows(struct time_sweep *sweep);

/* Drops all rows, with their files and histograms. */
void merging_drop_rows(struct profile *profile);

/* Like step_device_add(), but the sum's span also grows to cover the other's work. */
void merging_add_device(struct step_device *sum, const struct step_device *more);

/* Makes a row's span cover work that is about to be added to its `events`. */
static inline void step_device_cover(struct step_device *row, int64_t start, int64_t end)
{
    start = row->events ? MIN(start, row->last_end - row->span_ns) : start;
    row->last_end = MAX(row->last_end, end);
    row->span_ns = row->last_end - start;
}
