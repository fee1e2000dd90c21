/* The job's own CUPTI, loaded at run time. It is never linked and never unloaded. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof(*(fixed_array)))

/* clang-format off */
#define CUPTI_FUNCTIONS(X)                                                                  \
    X(GetVersion) X(GetResultString) X(GetCallbackName) X(GetTimestamp) X(GetGraphNodeId)   \
    X(Subscribe) X(Unsubscribe) X(EnableCallback) X(EnableDomain)                           \
    X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityDisable) X(ActivityFlushAll)   \
    X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords) X(ActivitySetAttribute)        \
    X(ActivityRegisterTimestampCallback)
/* clang-format on */

/* As cuptiGetVersion numbers them. */
enum {
    CUPTI_VERSION_12_1 = 18,
    CUPTI_VERSION_12_9 = 28
};

/* The headers have these from 12.2 and 12.3. */
enum {
    CUPTI_STATE_DOMAIN = 6,
    CUPTI_PER_THREAD_BUFFERS = 9 /* an attribute */
};

struct cupti_library {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CUPTI_POINTER(name) __typeof__(cupti##name) *name;
    CUPTI_FUNCTIONS(CUPTI_POINTER)
    CUPTI_POINTER(GetStreamIdEx) /* NULL if it is missing, which costs only the streams of waits */
    CUPTI_POINTER(GetDeviceId)   /* the same, which costs only failed allocations */
#undef CUPTI_POINTER
    void *_Atomic handle;
    uintptr_t start, end; /* of its code */
    const char *path;
    uint32_t version;
    _Atomic bool holds_driver; /* it has subscribed at some time, so no other copy can */
};

extern struct cupti_library cupti;

/* Fills in `cupti`, or warns and returns false. Only from the driver's injection call: without a
 * driver, some releases crash in any function. */
bool cupti_load(void);

/* Whether `function` is in our copy of CUPTI, and not in another. */
bool cupti_defines(const void *function);

const char *cupti_error_name(CUptiResult result);
