/* What the client has asked CUPTI's activity API to record, and how. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

bool activity_wants(CUpti_ActivityKind kind);
bool activity_wants_call(CUpti_CallbackDomain domain, CUpti_CallbackId id);
bool activity_wants_runtime(void); /* Any of its calls. */
bool activity_wants_any_call(void);
bool activity_is_tracing(void);

bool activity_buffers_are_per_thread(void);
bool activity_buffers_are_zeroed(void);
uint32_t activity_thread_id(void);

/* Disables every kind. */
void activity_stop(void);
