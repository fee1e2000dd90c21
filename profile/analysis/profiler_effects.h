/* Says what the profiler that wrote a trace did to the job's times. A tape has no such effects. */
#pragma once

#include "profile/base/labels.h"
#include "profile/model/profile.h"

/* Estimates the host time that the profiler added to the trace's ops, from how long it made an op
 * take that does no work. Returns NONE unless that op is clearly slow, and the sum matters. */
int64_t profiler_inflation_ns(const struct profile *profile);

/* Whether torch.profiler recorded the ops on the host, which always slows it by some amount. */
bool profiler_recorded_ops(const struct profile *profile);

/* Each is empty if there is nothing to say. The first is about the cost of recording each op or
 * call, and the second about the times at which the profiler held the job up. */
struct label profiler_inflation_text(const struct profile *profile);
struct label profiler_stall_text(const struct profile *profile);
