/* The end of this process's recording. */
#pragma once

void lifecycle_note_exit_status(int status);

/* Ends the tape as the process ends, and relays the summary. Our own threads do the work while the
 * caller waits a bounded time, so this is safe in a signal handler. */
void lifecycle_finish(void);
