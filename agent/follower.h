/* Under a bare LD_PRELOAD, the agent starts the follower itself and relays what it finds. It also
 * replaces one that has died, since the tape is not kept for ever. */
#pragma once

#include <stdbool.h>

/* These two are for one thread, which lasts as long as the recording. */
void follower_start(void);
void follower_replace_if_gone(void);

/* Once the tape has ended, and on none of the job's threads, since the folder may have stalled.
 * If the process is exiting, this prints the tape's summary on stderr. */
void follower_hand_over(const char *tape_folder, bool is_exiting);

/* As the process exits: waits a bounded time for that. */
void follower_await_hand_over(void);

void follower_after_fork(void);
