#include "tests/simgpu/replay/scripted_clock.h"
#include "tests/simgpu/common/base.h"

#include <dlfcn.h>

static __typeof__(clock_gettime) *true_clock_gettime;
static int64_t realtime_offset_ns;
static _Atomic int64_t standing_ns; /* 0 once the clocks are released. */
static int64_t lead_ns;             /* Over the true clock, from then on. */

static int64_t read_true(clockid_t clock)
{
    struct timespec now;
    true_clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void stop_clocks(void)
{
    true_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    standing_ns = read_true(CLOCK_MONOTONIC);
    realtime_offset_ns = read_true(CLOCK_REALTIME) - standing_ns;
}

static void prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, stop_clocks);
}

int64_t true_now_ns(void)
{
    prepare();
    return read_true(CLOCK_MONOTONIC);
}

void scripted_clock_set(int64_t time_ns)
{
    prepare();
    standing_ns = time_ns;
}

void scripted_clock_release(void)
{
    int64_t now_ns = true_now_ns();
    lead_ns = standing_ns - now_ns;
    standing_ns = 0;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    prepare();
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
        return true_clock_gettime(clock, time);
    int64_t now_ns = standing_ns;
    if (!now_ns)
        now_ns = read_true(CLOCK_MONOTONIC) + lead_ns;
    *time = timespec_from_ns(now_ns + (clock == CLOCK_REALTIME ? realtime_offset_ns : 0));
    return 0;
}
