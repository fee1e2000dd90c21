/* Preloaded for the clock-step quirk, so that the process sees the step that CUPTI sees. */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"

#include <dlfcn.h>

static __typeof__(clock_gettime) *next_clock_gettime;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!next_clock_gettime)
        next_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    int result = next_clock_gettime(clock, time);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        *time =
            timespec_from_ns(time->tv_sec * NS_PER_SECOND + time->tv_nsec + simgpu_clock_step_ns());
    return result;
}
