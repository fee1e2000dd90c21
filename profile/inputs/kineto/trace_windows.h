/* Joins the profiling windows of one process into one profile.
 *
 * With a schedule that repeats, PyTorch's profiler writes a file for each window. Nothing in them
 * says that they belong together, so that is judged from their pids, ranks, times and steps. */
#ifndef PROFILE_INPUTS_KINETO_TRACE_WINDOWS_H
#define PROFILE_INPUTS_KINETO_TRACE_WINDOWS_H

#include "profile/inputs/kineto/kineto_input.h"

/* Takes an array of traces that have one pid. Returns an array with a trace for each process, in
 * which its later windows have been moved into its first. */
struct kineto_trace *trace_windows_join(struct kineto_trace *traces);

#endif
