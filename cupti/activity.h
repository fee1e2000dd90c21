/* Turns CUPTI's activity records into tape records. */
#ifndef CUPTI_ACTIVITY_H
#define CUPTI_ACTIVITY_H

#include <stddef.h>
#include <stdint.h>

void activity_record_buffer(uint8_t *buffer, size_t valid_size);

#endif
