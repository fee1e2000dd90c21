/* Applies --ranks. A PyTorch process that does not know its rank yet is recorded until it does. */
#pragma once

#include <stdbool.h>

/* Whether this process is known to be a rank that the user did not choose. */
bool chosen_ranks_leave_us_out(void);

/* The job has begun to train, or is ending, so no better word on its rank will come. */
void chosen_ranks_stop_waiting(void);

void chosen_ranks_after_fork(void);
