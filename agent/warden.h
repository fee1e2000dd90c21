/* A thread that looks after a recording from outside the event path: it obeys the stop and keep
 * files, watches free space, and sees to it that there is a follower. It is not the writer, because
 * the run folder may stall while a spool does not. */
#pragma once

/* Once the tape folder exists. */
void warden_start(void);
