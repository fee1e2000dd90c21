/* The rows about each GPU's health, from NVML's readings. docs/reference/gpu-health.md has the
 * rules. */
#pragma once

#include "profile/model/values.h"

/* NVML's reasons for the clock being where it is. */
enum clock_reason {
    CLOCK_IDLE = 0x1,
    CLOCK_SETTING = 0x2,
    CLOCK_POWER_CAP = 0x4,
    CLOCK_HARDWARE_SLOWDOWN = 0x8,
    CLOCK_SYNC_BOOST = 0x10,
    CLOCK_SOFTWARE_THERMAL = 0x20,
    CLOCK_HARDWARE_THERMAL = 0x40,
    CLOCK_POWER_BRAKE = 0x80,
};

/* The causes of a low clock that are faults. The power cap at its default limit is none. */
enum throttle_cause {
    THROTTLE_HEAT = 1,
    THROTTLE_POWER_BRAKE = 2,
    THROTTLE_HARDWARE = 4, /* for neither of those reasons, as far as NVML says */
    THROTTLE_LOWERED_LIMIT = 8,
    THROTTLE_SETTING = 16,
};

/* Memory that no listed process holds is the driver's own, up to this much. An H100's has 9 MB. */
#define MOST_DRIVER_BYTES (INT64_C(256) << 20)

/* The readings of a figure, each weighted by the milliseconds that it stands for. */
struct weighted {
    int64_t ms, sum;
};

static inline int64_t weighted_mean(struct weighted figure)
{
    return figure.ms > 0 && figure.sum >= 0 ? figure.sum / figure.ms : NONE;
}

/* One reading of a GPU, or in a long run several in a row. An unknown figure is NONE. */
struct health_span {
    int64_t device;
    int64_t start, end; /* the times of the reading before its first, and of its last */
    int64_t readings;
    int64_t flags, reasons, causes; /* any of its readings had these bits */
    /* The SM clock while the GPU was not idle: always, while throttled, and at the default cap. */
    struct weighted mhz, throttled_mhz, capped_mhz;
    int64_t judged_ms; /* in which it is known whether it was throttled */
    int64_t throttled_readings;
    struct weighted milliwatts;
    struct weighted millijoules; /* `sum` is what the counter gained in `ms` */
    int64_t counter;             /* of energy, at `end` */
    int64_t limit_milliwatts;    /* the lowest */
    /* These are the highest. */
    int64_t max_mhz, memory_mhz, default_milliwatts, celsius, used_bytes, total_bytes;
    int64_t others_bytes;
    int64_t relatives, strangers, unidentified; /* of the reading with most other processes */
    int64_t listed_ms, shared_ms; /* in which its processes are known, and there were others */
    int64_t shared_readings;
    struct weighted others_busy_percent; /* while there were others */
};

/* Counts the other processes. The result is negative if they are unknown. */
static inline int64_t health_span_processes(const struct health_span *span)
{
    return span->relatives + span->strangers + span->unidentified;
}

/* Returns a span of no readings. */
struct health_span health_span_empty(int64_t device);

/* Adds a later span of the same GPU. */
void health_span_add(struct health_span *sum, const struct health_span *later);

/* Returns what other processes hold, or NONE. `own_bytes` and `listed_bytes` may be NONE. */
int64_t health_others_bytes(int64_t used_bytes, int64_t own_bytes, int64_t listed_bytes);

/* An Xid error of one GPU. The times are when it was noticed, up to a second after it came. */
struct xid {
    int64_t device, number;
    int64_t count, first_time, last_time;
};

/* NVML's figures and the job's own at one moment. A GPU has at most one of each sort. */
struct memory_reading {
    int64_t device, time;
    int64_t follows_failure; /* the latest that does; or else it is the fullest */
    int64_t used_bytes, total_bytes;
    int64_t own_bytes, listed_bytes; /* NONE if unknown */
    int64_t allocated, reserved;     /* of the framework's allocator; NONE if there is none */
    int64_t driver;                  /* all that the job has taken from CUDA */
};
