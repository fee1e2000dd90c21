/* CUPTI's callbacks: the job's CUDA calls and its graph nodes.
 *
 * Calls come from callbacks, not from activity records. So they are on the same clock as the ops
 * around them, they are on the tape before their kernels, and a job that dies inside one shows it.
 */
#pragma once

#include "cupti/library.h"

enum {
    CALLBACK_ID_COUNT = 2048
};

void callbacks_on_event(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);

/* Also ends callbacks_mute(). */
CUptiResult callbacks_enable(CUpti_SubscriberHandle subscriber);

bool callbacks_are_using(CUpti_CallbackDomain domain, CUpti_CallbackId id);

/* From now on no new call is recorded. Calls no CUPTI function. */
void callbacks_mute(void);

/* Whether some thread is in a recorded call that may wait for the GPU. */
bool callbacks_have_open_calls(void);

/* The subscription has ended, so no thread will hear of the end of its call. */
void callbacks_forget_open_calls(void);

/* Ends this thread's open call, if any, whose exit CUPTI will no longer report. */
void callbacks_end_own_call(void);
