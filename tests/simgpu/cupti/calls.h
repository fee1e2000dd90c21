/* The API call that each thread is in, and its correlation id. */
#pragma once

#include "tests/simgpu/driver/work.h"

/* 0 outside any call. */
uint32_t call_correlation(void);

/* CUPTI gives records an id only if the client follows the call, by callback or by record. */
bool call_is_followed(void);

/* Gives `work` the ids and the start of the call that launches it. */
void call_attach_work(struct work *work);

/* Whether the thread is inside a call that destroys or resets a context. */
bool call_ends_context(void);

void calls_reset_ids(void);
