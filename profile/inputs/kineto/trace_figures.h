/* Checks that the times and sizes in a trace are in range.
 *
 * Check each event and the header, and then the file. A profiler gets an event wrong now and then,
 * so a bad event is only skipped. A bad header or an impossible sum refuses the file. */
#pragma once

#include "profile/inputs/kineto/trace_json.h"

struct trace_figures {
    int64_t sum_ns, sum_bytes;
    int64_t first_start, last_end; /* 0 before an event with a time */
    int64_t skipped;
    char first_skipped[160];  /* its name and fault */
    const char *header_fault; /* the key of an impossible value */
};

/* Returns whether the event's figures are possible, and then adds them up. Else it counts as
 * skipped. `is_work` is for device events, which may lack times. */
bool trace_figures_check_event(struct trace_figures *figures, const struct trace_object *event,
                               bool is_work);

/* Counts an event as skipped, for a key that the caller has found impossible. */
void trace_figures_skip(struct trace_figures *figures, const struct trace_object *event,
                        const char *key);

/* Checks the header, or a device's properties. */
void trace_figures_check_header(struct trace_figures *figures, const struct trace_object *header);

/* Returns 0, or a negative errno if the file is to be refused. */
int trace_figures_check_file(const struct trace_figures *figures, const char *path,
                             struct error *error);

void trace_figures_warn(const struct trace_figures *figures, const char *path, char ***warnings);
