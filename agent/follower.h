/* Under a bare LD_PRELOAD, the agent starts the follower itself and relays what it finds. It also
 * replaces one that has died, since the tape is not kept for ever. */
#ifndef AGENT_FOLLOWER_H
#define AGENT_FOLLOWER_H

/* These two are for one thread, which lasts as long as the recording. */
void follower_start(void);
void follower_replace_if_gone(void);

/* As the process ends: waits a bounded time for this tape's summary, and prints it on stderr. */
void follower_hand_over(const char *tape_folder);

void follower_after_fork(void);

#endif
