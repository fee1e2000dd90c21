/* The values of recording options, which `run` checks and the agent reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TAPE_MAX_RANGES = 64,
    TAPE_NO_BUDGET = -1, /* --max-overhead off */
};

/* Of whole numbers, as in 10-20,100,500- */
struct tape_ranges {
    int count;
    struct {
        int64_t first, last;
    } all[TAPE_MAX_RANGES];
};

enum tape_switch {
    TAPE_WITHOUT_OPS = 1,
    TAPE_WITHOUT_PYTHON = 2,
    TAPE_WITHOUT_MEMORY = 4,
    TAPE_WITHOUT_CUPTI = 8,
    TAPE_WITHOUT_NVTX = 16,
    TAPE_WITHOUT_FLOPS = 32,
    TAPE_WITHOUT_NVML = 64,
};

struct tape_options {
    struct tape_ranges steps, ranks;
    int64_t every;        /* 0 if not given */
    int64_t max_overhead; /* in millionths of the job's time; 0 if not given */
    int64_t max_size;
    int64_t min_free; /* negative for the default */
    unsigned without;
    int64_t peak_flops, peak_bytes; /* a second; 0 if not given */
};

struct tape_option_fault {
    const char *variable, *flag;
    const char *expected;
};

/* Reads the STEPTAPE_ variables. One with a bad value keeps its default, and the first such is
 * returned; otherwise NULL. */
const struct tape_option_fault *tape_options_load(struct tape_options *options);

/* The same, but for the two peaks alone, which the commands that read a run take too. */
const struct tape_option_fault *tape_options_load_peaks(struct tape_options *options);

/* Whether the variable is set to anything but nothing or 0. */
bool tape_option_is_on(const char *variable);

bool tape_ranges_hold(const struct tape_ranges *ranges, int64_t number);

/* The shares of `max_size`. The last quarter is for timelines. */
static inline int64_t tape_share_for_segments(int64_t max_size)
{
    return max_size / 2;
}

#define TAPE_ROWS_SUFFIX ".rows"

/* For the row files. It comes out of the segments' share, as they fill it. */
static inline int64_t tape_share_for_rows(int64_t max_size)
{
    return max_size / 4;
}

static inline int64_t tape_share_for_kept_steps(int64_t max_size)
{
    return max_size / 4;
}
