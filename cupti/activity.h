/* Turns CUPTI's activity records into tape records. */
#ifndef CUPTI_ACTIVITY_H
#define CUPTI_ACTIVITY_H

#include <stddef.h>
#include <stdint.h>

void activity_record_buffer(uint8_t *buffer, size_t valid_size);

/* How many kernels, copies and memsets have come since the last one with usable times. */
int64_t activity_untimed_in_a_row(void);

#endif
