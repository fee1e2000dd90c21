/* The traffic in activity buffers: asked for on the program's threads, returned on a worker. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Records something. For device work, `complete_ns` says when it is over, and the record's times
 * are the model's; other records pass 0. `correlation` only serves the ledger.
 */
void buffers_append(const void *record, size_t bytes, int64_t complete_ns, uint32_t correlation);

/* Hands the client a whole buffer of finished records, in their order. */
void buffers_append_saved(const uint8_t *records, size_t bytes);

void buffers_count_drop(void);
size_t buffers_undelivered_device_records(void);

/* The valid size that a buffer was lately returned with, or SIZE_MAX. */
size_t buffers_delivered_size(const uint8_t *base);

/* A forced flush is no misuse if the client then stops tracing, or hands over to another. */
void buffers_forgive_cut(void);
