/* Sets this process's environment so that the programs it starts are recorded. */
#pragma once

#include "profile/base/error.h"

#include <stdint.h>

/* Writes the absolute path of libsteptape.so, which is found relative to this program. `path` has
 * PATH_MAX bytes. */
int environment_find_agent(char *path, struct error *error);

/* `runner` is the pid of `steptape run`, which prints the summaries. -1 asks for no follower. */
int environment_set_for_recording(const char *run_folder, int64_t runner, struct error *error);
