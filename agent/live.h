/* The job's side of live figures: it asks the follower for them, and keeps the latest in memory.
 * The warden does all that touches a file, so the job's own call cannot wait for a disk. */
#pragma once

#include <stddef.h>

/* For the warden, once: hands --prometheus on to the follower. */
void live_ask_for_prometheus(const char *segments);

/* For the warden, at each round. It does nothing until the job has called live_latest(). */
void live_fetch_latest(const char *segments);

/* As steptape_latest(). */
size_t live_latest(char *json, size_t size);

/* For the warden, once the recording has ended. */
void live_forget(void);

void live_after_fork(void);
