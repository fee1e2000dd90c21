/* A view as a profile for pprof: its rows are the frames, and its nodes the leaves. */
#ifndef CLI_EXPORT_PPROF_H
#define CLI_EXPORT_PPROF_H

#include "cli/commands/view_options.h"

/* It has every figure. pprof opens with the first that is selected, or else with time. */
int pprof_write(const char *path, const struct view *view, const struct view_request *request,
                const struct profile *profile, struct error *error);

#endif
