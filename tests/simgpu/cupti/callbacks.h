/* CUPTI's callback API: the one subscriber, and the events that it has asked for. */
#pragma once

#include "tests/simgpu/common/bridge.h"

enum {
    MAX_CALLBACK_IDS = 1024
};

/* Whether the chosen release knows this callback. */
/* CUPTI has these from 13.0. */
#define RESOURCE_NODE_UPDATED ((CUpti_CallbackIdResource)22)
#define RESOURCE_NODE_SET_PARAMS ((CUpti_CallbackIdResource)23)

bool callback_exists(CUpti_CallbackDomain domain, CUpti_CallbackId id);
bool callback_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id);

/* Each calls the subscriber if it wants that event. `result` is NULL on entry. */
void announce_call(struct api_call *call, int *result);
void announce_resource(CUpti_CallbackIdResource id, CUcontext context, CUstream stream,
                       void *descriptor);
void announce_synchronized(CUcontext context, CUstream stream); /* No stream: the whole context. */
void announce_fatal_error(CUptiResult result, const char *message);

void callbacks_reset(void);
