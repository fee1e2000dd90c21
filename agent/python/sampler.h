/* A thread that samples Python's stacks while the job launches nothing. docs/reference/stacks.md
 * has the rules. The job's own threads do no work for it. */
#pragma once

/* Needs the GIL, and a known layout of frames. `library` is as for python_load_api(). */
void sampler_prepare(void *library);

/* Starts the thread, unless it runs or is not prepared. Call it from one thread while recording. */
void sampler_start(void);

void sampler_after_fork(void);
