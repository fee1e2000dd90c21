/* CUPTI's kinds of activity: which ones we record, and which can be traced beside them. */
#pragma once

#include "cupti/library.h"

enum {
    KIND_MOST_TIMES = 5
};

/* A set of kinds. All that are newer than its bits share the last one. */
typedef uint64_t kind_set;

static inline kind_set kind_bit(uint32_t kind)
{
    return UINT64_C(1) << (kind < 63 ? kind : 63);
}

struct kind {
    bool is_shareable;              /* it does not disturb ours, and we know its times */
    uint8_t correlation;            /* an offset, in the kinds that we record; 0 if it has none */
    uint8_t times[KIND_MOST_TIMES]; /* the offsets of its timestamps, up to the first 0 */
};

const struct kind *kinds_describe(uint32_t kind);

/* The kinds whose records come because of us, while we are recording. */
kind_set kinds_recorded(void);

/* Those of them that are enabled for us at the moment. */
kind_set kinds_enabled(void);

/* Returns the error of a kind that we cannot do without. */
CUptiResult kinds_enable(void);

/* Leaves those in `kept` enabled, for the job's profiler. */
void kinds_disable(kind_set kept);
