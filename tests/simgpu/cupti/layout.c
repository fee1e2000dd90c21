#include "tests/simgpu/cupti/layout.h"
#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/guard.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/settings.h"

enum {
    FUTURE_GROWTH_BYTES = 24
};

struct history {
    const char *name;
    struct {
        int since; /* A release's number. */
        size_t bytes;
    } sizes[5];
};

#define KIND(kind) [CUPTI_ACTIVITY_KIND_##kind]
#define KERNEL_SIZES                                                                               \
    {                                                                                              \
        {1201, 208}, {1300, 216}, {1301, 224}, {1303, 232},                                        \
        {                                                                                          \
            1304, 248                                                                              \
        }                                                                                          \
    }

static const struct history histories[] = {
    KIND(KERNEL) = {"kernel", KERNEL_SIZES},
    KIND(CONCURRENT_KERNEL) = {"kernel", KERNEL_SIZES},
    KIND(MEMCPY) = {"memcpy", {{1201, 88}, {1208, 96}, {1304, 112}}},
    KIND(MEMCPY2) = {"memcpy", {{1201, 96}, {1305, 112}}},
    KIND(MEMSET) = {"memset", {{1201, 88}, {1304, 104}}},
    KIND(RUNTIME) = {"api", {{1201, 40}}},
    KIND(DRIVER) = {"api", {{1201, 40}}},
    KIND(INTERNAL_LAUNCH_API) = {"api", {{1201, 40}}},
    KIND(MEMORY2) = {"memory", {{1201, 120}, {1206, 128}}},
    KIND(MEMORY_POOL) = {"pool", {{1201, 72}, {1300, 80}}},
    KIND(SYNCHRONIZATION) = {"wait", {{1201, 40}, {1208, 56}}},
    KIND(CUDA_EVENT) = {"event", {{1201, 24}, {1208, 56}, {1305, 80}}},
    KIND(GRAPH_TRACE) = {"graph", {{1201, 48}, {1203, 56}}},
    KIND(EXTERNAL_CORRELATION) = {"external", {{1201, 24}}},
    KIND(OVERHEAD) = {"overhead", {{1201, 40}, {1203, 48}, {1204, 56}}},
    KIND(DEVICE) = {"device", {{1201, 176}, {1202, 184}, {1302, 192}}},
    KIND(CONTEXT) = {"context", {{1201, 16}, {1204, 24}, {1205, 32}, {1301, 40}}},
    [KIND_FROM_THE_FUTURE] = {"unknown", {{RELEASE_FUTURE, 48}}},
};

size_t layout_size(uint32_t kind)
{
    if (kind >= COUNT_OF(histories))
        return 0;
    int release = cupti_release()->number;
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(histories[kind].sizes); i++)
        if (histories[kind].sizes[i].bytes && histories[kind].sizes[i].since <= release)
            bytes = histories[kind].sizes[i].bytes;
    return bytes && release == RELEASE_FUTURE ? bytes + FUTURE_GROWTH_BYTES : bytes;
}

const char *layout_name(uint32_t kind)
{
    return histories[kind].name;
}

uint32_t layout_invalid_id(void)
{
    return cupti_release()->number >= 1302 ? 0 : UINT32_MAX;
}

CUptiResult simgpu_cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes,
                                              CUpti_Activity **record)
{
    rules_check_frequent_call("cuptiActivityGetNextRecord");
    if (!buffer || !record)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (!*record && valid_bytes > buffers_delivered_size(buffer))
        reject(MISUSE_PAST_VALID_SIZE, "cuptiActivityGetNextRecord");

    const CUpti_Activity *last = *record;
    size_t offset = last ? (size_t)(guard_original(last) - buffer) + layout_size(last->kind) : 0;
    if (offset + sizeof(CUpti_Activity) > valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    CUpti_Activity *next = (CUpti_Activity *)(buffer + offset);
    size_t bytes = layout_size(next->kind);
    if (!bytes)
        return cupti_release()->number == 1201 ? CUPTI_ERROR_UNKNOWN : CUPTI_ERROR_INVALID_KIND;
    if (offset + bytes > valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = guard_record(next, bytes);
    return CUPTI_SUCCESS;
}
