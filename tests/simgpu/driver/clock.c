#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"

#include <sched.h>

/* A sleep can overshoot by the timer slack, so the last stretch of a wait spins, as CUDA does. */
enum {
    SPIN_NS = 100000
};

static int64_t realtime_offset_ns;
static int64_t step_size_ns;
static _Atomic int64_t step_moment_ns = INT64_MAX;

int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

void clock_wait_until(int64_t model_ns)
{
    for (int64_t left_ns; (left_ns = model_ns - clock_now_ns()) > 0;) {
        if (left_ns > SPIN_NS)
            sleep_ns(left_ns - SPIN_NS);
        else
            sched_yield();
    }
}

/* One offset for the whole run keeps every duration exact. The tightest sample gives it. */
static void measure_offset(void)
{
    int64_t tightest_ns = INT64_MAX;
    for (int i = 0; i < 32; i++) {
        int64_t before_ns = clock_now_ns();
        int64_t realtime_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t width_ns = clock_now_ns() - before_ns;
        if (width_ns < tightest_ns) {
            tightest_ns = width_ns;
            realtime_offset_ns = realtime_ns - (before_ns + width_ns / 2);
        }
    }
}

int64_t clock_to_realtime(int64_t model_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_offset);
    return model_ns + realtime_offset_ns + (model_ns >= step_moment_ns ? step_size_ns : 0);
}

void clock_step_at(int64_t model_ns, int64_t step_ns)
{
    clock_to_realtime(model_ns); /* The offset must be measured before the step. */
    step_size_ns = step_ns;
    step_moment_ns = model_ns;
}

int64_t simgpu_clock_step_ns(void)
{
    return clock_now_ns() >= step_moment_ns ? step_size_ns : 0;
}
