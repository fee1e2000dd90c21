/* The clock of CUPTI's records: CLOCK_REALTIME, unless the client has registered its own. */
#pragma once

#include <stdint.h>

uint64_t timestamp_now(void);

/* A straight line from the model's time to the client's clock, as of now. */
struct time_scale {
    int64_t model_ns;
    uint64_t client;
    double client_per_ns; /* 0 if the client has no clock of its own. */
};

struct time_scale time_scale_now(void);

/* 0, which stands for an unknown time, stays 0. */
uint64_t time_scale_apply(const struct time_scale *scale, int64_t model_ns);
