/*
 * The stand-in runtime, built once for each major version. As in CUDA, it is a layer over the
 * driver API, whose error numbers it shares.
 */
#pragma once

#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"
#include "tests/simgpu/common/catalog.h"

#include <cuda_runtime_api.h>

enum need {
    NEEDS_DRIVER,
    NEEDS_CONTEXT
};

/* Starts the driver, enters the call and makes a context current if it needs one. */
int runtime_enter(struct api_call *call, enum need need);

/* Leaves the call, and keeps a failure as the thread's last error. */
cudaError_t runtime_leave(struct api_call *call, int result);

int runtime_current_device(void);

/* The body of an entry point: evaluates `expression` between CUPTI's callbacks. */
#define TRACED_AS(name, callback_id, need, kernel, expression, parameter_pointer)                  \
    ({                                                                                             \
        struct api_call call_ = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API,                            \
                                 .id = CUPTI_RUNTIME_TRACE_CBID_##callback_id,                     \
                                 .function = #name,                                                \
                                 .parameters = (parameter_pointer),                                \
                                 .symbol = (kernel)};                                              \
        int status_ = runtime_enter(&call_, need);                                                 \
        runtime_leave(&call_, status_ ? status_ : (int)(expression));                              \
    })

/* `version` ends the name of the call's id. The remaining arguments fill its parameter structure.
 */
#define TRACED(name, version, expression, ...)                                                     \
    TRACED_AS(name, name##_##version, NEEDS_CONTEXT, NULL, expression,                             \
              (&(name##_##version##_params){__VA_ARGS__}))
#define TRACED_WITHOUT_CONTEXT(name, version, expression, ...)                                     \
    TRACED_AS(name, name##_##version, NEEDS_DRIVER, NULL, expression,                              \
              (&(name##_##version##_params){__VA_ARGS__}))

/* Returns from the function if `expression` fails. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        int failure_ = (int)(expression);                                                          \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

static inline CUdeviceptr device_pointer(const void *address)
{
    return (uintptr_t)address;
}
