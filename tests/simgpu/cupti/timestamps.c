#include "tests/simgpu/cupti/timestamps.h"
#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/clock.h"

static _Atomic CUpti_TimestampCallbackFunc client_clock;
static struct time_scale origin; /* Written before `client_clock`. */

static struct time_scale sample(CUpti_TimestampCallbackFunc clock)
{
    struct time_scale best = {0};
    int64_t tightest_ns = INT64_MAX;
    for (int i = 0; i < 4; i++) {
        int64_t before_ns = clock_now_ns();
        uint64_t reading = clock();
        int64_t width_ns = clock_now_ns() - before_ns;
        if (width_ns < tightest_ns) {
            tightest_ns = width_ns;
            best = (struct time_scale){.model_ns = before_ns + width_ns / 2, .client = reading};
        }
    }
    return best;
}

uint64_t timestamp_now(void)
{
    CUpti_TimestampCallbackFunc clock = client_clock;
    return clock ? clock() : (uint64_t)clock_to_realtime(clock_now_ns());
}

struct time_scale time_scale_now(void)
{
    CUpti_TimestampCallbackFunc clock = client_clock;
    if (!clock)
        return (struct time_scale){0};
    struct time_scale scale = sample(clock);
    scale.client_per_ns =
        (double)(scale.client - origin.client) / (double)(scale.model_ns - origin.model_ns);
    return scale;
}

uint64_t time_scale_apply(const struct time_scale *scale, int64_t model_ns)
{
    if (!model_ns)
        return CUPTI_TIMESTAMP_UNKNOWN;
    if (scale->client_per_ns == 0)
        return (uint64_t)clock_to_realtime(model_ns);
    return scale->client + (int64_t)((double)(model_ns - scale->model_ns) * scale->client_per_ns);
}

CUptiResult simgpu_cuptiGetTimestamp(uint64_t *timestamp)
{
    rules_check_query("cuptiGetTimestamp");
    if (!timestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *timestamp = timestamp_now();
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    BEGIN_CONTROL(cuptiActivityRegisterTimestampCallback);
    if (!clock)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (activity_is_tracing())
        reject_unless_framework(MISUSE_LATE_CLOCK, "cuptiActivityRegisterTimestampCallback");
    origin = sample(clock);
    client_clock = clock;
    return CUPTI_SUCCESS;
}
