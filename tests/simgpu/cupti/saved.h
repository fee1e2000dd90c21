/* --replay-buffers: activity buffers from another run, handed to this run's client. */
#pragma once

/*
 * Moves the saved times by one constant, so that the recording begins now, and hands over each
 * buffer when its last record has ended. So it takes as long as the recording did.
 */
void saved_buffers_replay(const char *path);
