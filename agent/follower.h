/* Under a bare LD_PRELOAD, the agent starts the follower itself and relays what it finds. */
#ifndef AGENT_FOLLOWER_H
#define AGENT_FOLLOWER_H

/* Does nothing if this host already has one for the folder. */
void follower_start(const char *run_folder);
void follower_start_if_put_off(void);

/* Waits a bounded time for this tape's summary, and prints it on stderr. */
void follower_relay_summary(const char *tape_folder);

#endif
