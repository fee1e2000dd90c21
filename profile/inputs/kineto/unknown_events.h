/* Counts the events of a trace that steptape does not read, and judges which of them ran on a
 * device. A report that passed over those in silence would call a busy accelerator idle. */
#ifndef PROFILE_INPUTS_KINETO_UNKNOWN_EVENTS_H
#define PROFILE_INPUTS_KINETO_UNKNOWN_EVENTS_H

#include "profile/base/map.h"
#include "profile/inputs/kineto/trace_kinds.h"

struct unknown_events {
    int64_t count, on_devices, foreign_calls;
    struct strings pids;
    struct map by_pid; /* those that do not say where they ran */
    struct map host_pids;
};

void unknown_events_add(struct unknown_events *unknown, const struct trace_object *event,
                        enum category category);

/* The process with this pid has ops or calls, so it is no device. */
void unknown_events_note_host(struct unknown_events *unknown, const char *pid);

/* `has_work` says whether the trace has device events that are read. */
int64_t unknown_events_on_devices(const struct unknown_events *unknown, bool has_work);

void unknown_events_free(struct unknown_events *unknown);

#endif
