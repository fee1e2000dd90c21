/* Keeps the tables of steps, evaluations and saves at a fixed size, however long the job runs.
 *
 * Old rows go to the row files, and those of one group that are alike become one merged row. A
 * group is a run of serials, whose length doubles whenever there are too many merged rows. Rows
 * that some figure names, such as a kept step or the highest peak, are never merged. */
#ifndef PROFILE_REDUCE_ROWS_MERGING_H
#define PROFILE_REDUCE_ROWS_MERGING_H

#include "profile/reduce/time/time_sweep.h"

/* The serial of the next row. */
int64_t merging_next_serial(const struct profile *profile);

/* Only between periods, since it moves rows. It corrects the indexes in kept steps and the split.
 */
void merging_merge_old_rows(struct time_sweep *sweep);

/* The rows so far are gone. */
void merging_forget(struct profile *profile);

#endif
