/* The buffers that the client lends to CUPTI. Every function is thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum buffer_sizes {
    BUFFERS_LARGE,   /* 1 MiB, as NVIDIA recommends */
    BUFFERS_SMALL,   /* 4 KiB, the agent's smallest */
    BUFFERS_BY_RATE, /* from 4 to 256 KiB, so that CUPTI asks for about 500 a second at most */
};

uint8_t *loans_lend(enum buffer_sizes sizes, size_t *bytes);

/* Loans count up from 1, in the order of CUPTI's requests. Another client's buffer gives 0. */
int64_t loans_number(const uint8_t *buffer);

void loans_take_back(uint8_t *buffer);
int64_t loans_outstanding(void);
