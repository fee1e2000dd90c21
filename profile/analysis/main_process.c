#include "profile/analysis/main_process.h"

bool profile_uses_gpu(const struct profile *profile)
{
    bool uses_gpu = false;
    array_for_each (device, profile->devices)
        uses_gpu |= device->events > 0;
    array_for_each (memory, profile->memory)
        uses_gpu |= memory->device != HOST_DEVICE;
    return uses_gpu;
}

static int64_t busy_time(const struct profile *profile)
{
    int64_t longest = 0;
    array_for_each (device, profile->devices)
        longest = MAX(longest, device->busy_ns);
    return longest;
}

static int64_t last_step(const struct profile *profile)
{
    return arrlen(profile->steps) ? arrlast(profile->steps).number : NONE;
}

bool profile_matters_more(const struct profile *profile, const struct profile *other)
{
    const int orders[] = {
        ORDER(profile_uses_gpu(profile), profile_uses_gpu(other)),
        ORDER(profile->process.rank != NONE, other->process.rank != NONE),
        ORDER(busy_time(profile), busy_time(other)),
        ORDER(last_step(profile), last_step(other)),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (orders[i])
            return orders[i] > 0;
    }
    return false;
}
