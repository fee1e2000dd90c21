/* How a job asks its follower for live figures. The follower has none of the job's variables, so
 * the agent leaves small files beside the segments, which are on this host even if the run folder
 * is not. They go when the tape ends. */
#pragma once

#include <stdbool.h>

/* It holds the path of --prometheus. That stays off the tape, since a variable may be in it. */
#define TAPE_PROMETHEUS_FILE "prometheus"
/* The agent makes it empty, and the follower then keeps replacing it with a JSON object. */
#define TAPE_LATEST_FILE "latest"

#define TAPE_PROMETHEUS_VARIABLE "STEPTAPE_PROMETHEUS"
#define TAPE_PROMETHEUS_SUFFIX ".prom"

/* Whether the absolute path of --prometheus names a file. Any other name is that of a folder. */
bool tape_prometheus_is_file(const char *path);

/* Gives the folder that the file is written in. The buffer has PATH_MAX bytes. */
void tape_prometheus_folder(char *folder, const char *path);

/* Returns 0 if this user may write in that folder, or a negative errno. */
int tape_prometheus_check(const char *path);

void tape_live_remove(const char *segments);
