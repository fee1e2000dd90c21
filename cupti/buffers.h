/* The buffers that we lend to CUPTI, and its two callbacks for them. */
#ifndef CUPTI_BUFFERS_H
#define CUPTI_BUFFERS_H

#include "cupti/library.h"

void buffers_on_request(uint8_t **buffer, size_t *size, size_t *max_records);
void buffers_on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                         size_t valid_size);

/* How many buffers CUPTI holds, counting any whose records are still being read. */
int buffers_lent(void);

/* Puts CUPTI's count of dropped records on the tape, which resets that count. */
void buffers_count_dropped(void);

#endif
