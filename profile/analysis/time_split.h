/* Where the averaged steps went, and which bottleneck each part points to. */
#ifndef PROFILE_ANALYSIS_TIME_SPLIT_H
#define PROFILE_ANALYSIS_TIME_SPLIT_H

#include "profile/profile.h"

enum bottleneck {
    BOTTLENECK_INPUT,
    BOTTLENECK_SYNC,
    BOTTLENECK_LAUNCHES, /* many short gaps */
    BOTTLENECK_HOST,     /* long ones */
    BOTTLENECK_PAGEABLE,
    BOTTLENECK_COPIES,
    BOTTLENECK_COMMUNICATION,
    BOTTLENECK_ALLOCATOR,
    BOTTLENECK_COMPILATION,
    BOTTLENECK_COUNT,
    BOTTLENECK_NONE = BOTTLENECK_COUNT,
};

/* Of one device. Times are sums over `steps`. */
struct time_split {
    int64_t device;
    int64_t steps; /* 1 for a recording without any */
    int64_t wall_ns, idle_ns;
    int64_t host_input_ns; /* whether or not the device was idle meanwhile; 0 without steps */
    int64_t parts[PART_COUNT];
    int64_t bottlenecks[BOTTLENECK_COUNT + 1];
    struct time_total *places; /* longest first */
};

/* One for each device that worked, the busiest first; none if device records are missing. */
struct time_split *time_splits(const struct profile *profile);
void time_splits_free(struct time_split *splits);

/* Anywhere in the recording. */
bool time_lacks_device_records(const struct profile *profile);

/* Whether the step's parts on that device are known. */
bool time_step_has_split(const struct step *step, const struct step_device *device);

enum bottleneck time_bottleneck(const struct time_total *total);

/* The longest place of a bottleneck, or NULL. */
const struct time_total *time_split_place(const struct time_split *split,
                                          enum bottleneck bottleneck);

/* Whether it leaves little to gain outside its kernels. */
bool time_split_computes(const struct time_split *split);

/* The largest, or BOTTLENECK_NONE if the device mostly computes or the cause is mostly unknown. */
enum bottleneck time_split_verdict(const struct time_split *split);

#endif
