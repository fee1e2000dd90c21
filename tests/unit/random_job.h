/* Training jobs that a seed makes up, for tests of what must hold for any. */
#pragma once

#include "tests/unit/script.h"

enum {
    JOB_STEPS = 14,
    JOB_THREADS = 3, /* numbered from 1 */
    JOB_DEVICES = 2
};

/* It lasts longer than the horizon, and its last record comes a horizon after all others. */
struct script random_job(uint64_t seed);
