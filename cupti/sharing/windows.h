/* The stretches in which the client had one of our own kinds enabled.
 *
 * CUPTI decides at a launch whether to make its record, however late the kernel runs. So a window
 * is a range of correlation ids, and not of time. Every function is thread-safe. */
#pragma once

#include "cupti/library.h"

/* At the entry of each CUDA call that we follow. */
void windows_note_call(uint32_t correlation);

uint32_t windows_latest_id(void);

/* Opens or closes a window. Kinds that we do not record have none. */
void windows_switch(uint32_t kind, bool is_on);

/* Whether the client would have had this record, which is of one of our kinds. */
bool windows_contain(const CUpti_Activity *record);

/* For a new subscription, with which the ids start again. */
void windows_forget(void);
