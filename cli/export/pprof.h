/* This writes a view as a profile for pprof: its rows are the frames, and its nodes the leaves. The
 * profile has every figure, and opens with the first that is selected, or else with time. */
#pragma once

#include "tfprof/views/view.h"

int pprof_write(const char *path, const struct view *view, struct error *error);
