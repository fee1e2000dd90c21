/* The buffers that we lend to CUPTI: their size, and what happens when they come back.
 *
 * CUPTI keeps a buffer until all kernels in it and before it have ended, and a busy GPU always has
 * an unfinished kernel in the newest one. So a buffer holds only the launches of about 2 ms, and at
 * least 16. */
#pragma once

#include "cupti/library.h"

/* Gives CUPTI our two callbacks. No kind may be enabled yet. */
CUptiResult buffers_register(void);

/* Gives it only the callbacks again, which another client may have replaced. */
CUptiResult buffers_register_again(void);

/* Whether the buffers that are lent from now on go on the tape, and not only to the job's profiler.
 */
void buffers_set_recording(bool is_on);

/* Flushes until every buffer that is lent now has come back, and returns whether they all did. We
 * may not synchronise with the GPU, so this polls. */
bool buffers_drain(int limit_ms);

/* The same without a flush, since completions can trail one. */
bool buffers_await(int64_t serial, int limit_ms);

/* Tells the tape's readers of buffers that long work is holding back. */
void buffers_note_held(void);

/* Forces a flush if backlog.h asks for one. One caller only. */
void buffers_clear_backlog(void);

/* Puts CUPTI's count of dropped records on the tape, which resets that count. */
void buffers_count_dropped(void);
