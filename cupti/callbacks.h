/* CUPTI's callbacks: the job's CUDA calls and its graph nodes.
 *
 * Calls come from callbacks, not from activity records. So they are on the same clock as the ops
 * around them, they are on the tape before their kernels, and a job that dies inside one shows it.
 */
#ifndef CUPTI_CALLBACKS_H
#define CUPTI_CALLBACKS_H

#include "cupti/library.h"

void callbacks_on_event(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

CUptiResult callbacks_enable(CUpti_SubscriberHandle subscriber);

/* From now on no new call is recorded. Calls no CUPTI function. */
void callbacks_mute(void);

/* Whether some thread is in a recorded call that may wait for the GPU. */
bool callbacks_have_open_calls(void);

/* Ends this thread's open call, if any, whose exit CUPTI will no longer report. */
void callbacks_end_own_call(void);

#endif
