/* Serves the calls that the job's own profiler makes to CUPTI. */
#pragma once

#include <stdint.h>

/* Every function that changes what we rely on, or whose answer we change. Those from
 * ActivityGetNextRecord on need only reach the copy of CUPTI that is tracing. */
/* clang-format off */
#define HOOKED_FUNCTIONS(X)                                                                     \
    X(Subscribe) X(Subscribe_v2) X(Unsubscribe) X(Finalize)                                     \
    X(EnableCallback) X(EnableDomain) X(EnableAllDomains)                                       \
    X(ActivityRegisterCallbacks) X(ActivityRegisterTimestampCallback) X(GetTimestamp)           \
    X(ActivitySetAttribute) X(SetThreadIdType)                                                  \
    X(ActivityEnable) X(ActivityEnableAndDump) X(ActivityDisable)                               \
    X(ActivityEnableContext) X(ActivityDisableContext)                                          \
    X(ActivityFlushAll) X(ActivityGetNumDroppedRecords)                                         \
    X(ActivityRegisterCallbacks_v2) X(ActivitySetAttribute_v2) X(ActivityEnable_v2)             \
    X(ProfilerInitialize) X(ProfilerDeInitialize) X(PCSamplingEnable) X(PCSamplingDisable)    \
    X(ActivityGetNextRecord) X(ActivityEnableCudaEventDeviceTimestamps)                         \
    X(ActivityPushExternalCorrelationId) X(ActivityPopExternalCorrelationId)                    \
    X(ActivityEnableRuntimeApi) X(ActivityEnableDriverApi)                                      \
    X(GetContextId) X(GetDeviceId) X(GetStreamIdEx) X(GetGraphId) X(GetGraphNodeId)
/* clang-format on */

enum hooked_function {
#define HOOK_NUMBER(name) HOOK_##name,
    HOOKED_FUNCTIONS(HOOK_NUMBER)
#undef HOOK_NUMBER
    HOOK_COUNT
};

/* None of them has more than four arguments, and all are pointers or integers. */
typedef int cupti_function(void *, void *, void *, void *);

struct client_call {
    enum hooked_function function;
    cupti_function *original;
    const void *called; /* which may be in another copy of CUPTI than `original` */
    void *arguments[4];
};

/* Comes before each call. If that may be a profiler's first, we attach now. Keeps errno. */
void client_meet(enum hooked_function function);

/* Returns a CUptiResult, and keeps errno. */
int client_serve(const struct client_call *call);
