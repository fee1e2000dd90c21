/* Turns CUPTI's activity records into tape records. */
#pragma once

#include "cupti/pool.h"

#include <stddef.h>

/* In a buffer that `is_shared` with the job's profiler, records of other kinds are that one's, and
 * no loss. */
void activity_record_buffer(uint8_t *buffer, size_t valid_size, struct hold hold, bool is_shared);

/* How many kernels, copies and memsets have come since the last one with usable times. */
int64_t activity_untimed_in_a_row(void);
