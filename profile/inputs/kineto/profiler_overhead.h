/* Turns the time that PyTorch's profiler took for itself into calls on the thread that it held up.
 * host_activity knows such a call by its name, and the time split then sets its time apart. */
#ifndef PROFILE_INPUTS_KINETO_PROFILER_OVERHEAD_H
#define PROFILE_INPUTS_KINETO_PROFILER_OVERHEAD_H

#include "profile/inputs/import/import_events.h"

/* `thread` is 0 if the trace does not give it. */
struct import_call profiler_overhead_call(struct profile *profile, const char *name,
                                          uint32_t thread, int64_t start, int64_t end);

/* Adds those of the calls that held up one of the job's threads to the events. */
void profiler_overhead_place(struct import_events *events, const struct import_call *overheads);

#endif
