/* The clock that the client asks CUPTI to use, such as PyTorch's count of processor cycles.
 *
 * Before 13.3, CUPTI ties the GPU's times to the clock that it had at the first subscription, and
 * a later change spoils the times of kernels. So CUPTI keeps its own, and we convert the times in
 * the client's copies of the records. Every function is thread-safe. */
#pragma once

#include "cupti/clock.h"
#include "cupti/library.h"

/* NULL goes back to CUPTI's clock. */
void client_clock_set(CUpti_TimestampCallbackFunc clock);
CUpti_TimestampCallbackFunc client_clock(void);

struct client_scale {
    double ticks_per_ns; /* 0 if times stay as they are */
    int64_t our_time;    /* and the client's reading at that time */
    uint64_t reading;
    struct clock_history history;
};

/* Calls the client's clock. The result serves for records that have already been made. */
struct client_scale client_clock_sample(void);

void client_clock_convert(const struct client_scale *scale, uint8_t *record, size_t size);
