#include "profile/analysis/main_process.h"

bool profile_uses_gpu(const struct profile *profile)
{
    return array_find(device, profile->devices, device->events > 0) ||
           array_find(memory, profile->memory, memory->device != HOST_DEVICE);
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
    int order = ORDER(profile_uses_gpu(profile), profile_uses_gpu(other))
                    ?: ORDER(profile->process.rank != NONE, other->process.rank != NONE);
    order = order ?: ORDER(busy_time(profile), busy_time(other));
    return order ? order > 0 : last_step(profile) > last_step(other);
}
