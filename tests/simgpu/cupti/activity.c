#include "tests/simgpu/cupti/activity.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/settings.h"

#include <stdatomic.h>
#include <unistd.h>

/* The headers have this attribute from CUPTI 12.3. */
enum {
    ATTRIBUTE_PER_THREAD = 9,
    ATTRIBUTE_COUNT
};

/* Which calls of one API layer are recorded. */
struct filter {
    atomic_bool wanted[MAX_CALLBACK_IDS];
    atomic_int count;
};

static _Atomic uint64_t kinds; /* A bit for each, except RUNTIME and DRIVER. */
static struct filter runtime_filter, driver_filter;
static _Atomic CUpti_ActivityThreadIdType thread_id_type;
static atomic_int interface_version; /* 1 or 2, once a kind has been enabled. */
static atomic_bool per_thread_chosen;

static _Atomic size_t attributes[ATTRIBUTE_COUNT] = {
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE] = 3200000,
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT] = 250,
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_PRE_ALLOCATE_VALUE] = 3,
};

bool activity_wants(CUpti_ActivityKind kind)
{
    return kinds >> kind & 1;
}

static struct filter *filter_of(CUpti_CallbackDomain domain)
{
    return domain == CUPTI_CB_DOMAIN_RUNTIME_API ? &runtime_filter : &driver_filter;
}

bool activity_wants_call(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return id < MAX_CALLBACK_IDS && filter_of(domain)->wanted[id];
}

bool activity_wants_runtime(void)
{
    return runtime_filter.count > 0;
}

bool activity_wants_any_call(void)
{
    return runtime_filter.count > 0 || driver_filter.count > 0;
}

bool activity_is_tracing(void)
{
    return kinds || activity_wants_any_call();
}

bool activity_buffers_are_per_thread(void)
{
    return per_thread_chosen ? attributes[ATTRIBUTE_PER_THREAD] : cupti_release()->number >= 1300;
}

bool activity_buffers_are_zeroed(void)
{
    return attributes[CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER];
}

uint32_t activity_thread_id(void)
{
    static _Thread_local pid_t system_id;
    if (thread_id_type != CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
        return (uint32_t)pthread_self();
    if (!system_id)
        system_id = gettid();
    return (uint32_t)system_id;
}

static CUptiResult switch_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enable)
{
    if (!callback_exists(domain, id))
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct filter *filter = filter_of(domain);
    filter->count += enable - atomic_exchange(&filter->wanted[id], enable);
    return CUPTI_SUCCESS;
}

/* Switching a layer's kind overrides whatever was said about single calls. */
static void switch_layer(CUpti_CallbackDomain domain, bool enable)
{
    for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_IDS; id++)
        switch_call(domain, id, enable);
}

void activity_stop(void)
{
    kinds = 0;
    switch_layer(CUPTI_CB_DOMAIN_RUNTIME_API, false);
    switch_layer(CUPTI_CB_DOMAIN_DRIVER_API, false);
    buffers_forgive_cut();
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool enable)
{
    if (kind == CUPTI_ACTIVITY_KIND_INVALID || (uint32_t)kind >= cupti_release()->activity_kinds)
        return CUPTI_ERROR_INVALID_KIND;
    if (kind == CUPTI_ACTIVITY_KIND_RUNTIME)
        switch_layer(CUPTI_CB_DOMAIN_RUNTIME_API, enable);
    else if (kind == CUPTI_ACTIVITY_KIND_DRIVER)
        switch_layer(CUPTI_CB_DOMAIN_DRIVER_API, enable);
    else if (enable)
        kinds |= UINT64_C(1) << kind;
    else
        kinds &= ~(UINT64_C(1) << kind);
    if (!enable)
        buffers_forgive_cut();
    return CUPTI_SUCCESS;
}

static CUptiResult enable_kind(CUpti_ActivityKind kind, int version, const char *function)
{
    if (activity_is_tracing() && interface_version && interface_version != version) {
        reject_unless_framework(MISUSE_MIXED_VERSIONS, function);
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    interface_version = version;
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL)
        reject_unless_framework(MISUSE_SERIAL_KERNEL, function);
    CUptiResult result = switch_kind(kind, true);
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE)
        record_devices();
    return result;
}

CUptiResult simgpu_cuptiActivityEnable(CUpti_ActivityKind kind)
{
    BEGIN_CONTROL(cuptiActivityEnable);
    return enable_kind(kind, 1, "cuptiActivityEnable");
}

CUptiResult simgpu_cuptiActivityEnable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
                                          void *options)
{
    BEGIN_CONTROL(cuptiActivityEnable_v2);
    return enable_kind(kind, 2, "cuptiActivityEnable_v2");
}

CUptiResult simgpu_cuptiActivityDisable(CUpti_ActivityKind kind)
{
    BEGIN_CONTROL(cuptiActivityDisable);
    return switch_kind(kind, false);
}

CUptiResult simgpu_cuptiActivityDisable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
                                           void *options)
{
    BEGIN_CONTROL(cuptiActivityDisable_v2);
    return switch_kind(kind, false);
}

CUptiResult simgpu_cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable)
{
    BEGIN_CONTROL(cuptiActivityEnableRuntimeApi);
    return switch_call(CUPTI_CB_DOMAIN_RUNTIME_API, id, enable);
}

CUptiResult simgpu_cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable)
{
    BEGIN_CONTROL(cuptiActivityEnableDriverApi);
    return switch_call(CUPTI_CB_DOMAIN_DRIVER_API, id, enable);
}

/* Event records never carry a device time here. */
CUptiResult simgpu_cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable)
{
    BEGIN_CONTROL(cuptiActivityEnableCudaEventDeviceTimestamps);
    return enable ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

static size_t size_of_attribute(int attribute)
{
    bool is_flag = attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER ||
                   attribute == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED ||
                   attribute == ATTRIBUTE_PER_THREAD;
    return is_flag ? sizeof(uint8_t) : sizeof(size_t);
}

static CUptiResult check_attribute(int attribute, const size_t *size, const void *value)
{
    int count = cupti_release()->number >= 1203 ? ATTRIBUTE_COUNT : ATTRIBUTE_PER_THREAD;
    if (!size || !value || attribute < 0 || attribute >= count)
        return CUPTI_ERROR_INVALID_PARAMETER;
    return *size < size_of_attribute(attribute) ? CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT
                                                : CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size,
                                             void *value)
{
    BEGIN_CONTROL(cuptiActivitySetAttribute);
    CUptiResult result = check_attribute(attribute, size, value);
    if (result != CUPTI_SUCCESS)
        return result;
    size_t number = size_of_attribute(attribute) == 1 ? *(uint8_t *)value : *(size_t *)value;
    bool is_per_thread = (int)attribute == ATTRIBUTE_PER_THREAD;
    if (is_per_thread && activity_is_tracing() && !number == activity_buffers_are_per_thread())
        reject_unless_framework(MISUSE_LATE_PER_THREAD, "cuptiActivitySetAttribute");
    attributes[attribute] = number;
    if (is_per_thread)
        per_thread_chosen = true;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiActivityGetAttribute(CUpti_ActivityAttribute attribute, size_t *size,
                                             void *value)
{
    BEGIN_CONTROL(cuptiActivityGetAttribute);
    CUptiResult result = check_attribute(attribute, size, value);
    if (result != CUPTI_SUCCESS)
        return result;
    *size = size_of_attribute(attribute);
    if ((int)attribute == ATTRIBUTE_PER_THREAD)
        *(uint8_t *)value = activity_buffers_are_per_thread();
    else if (*size == 1)
        *(uint8_t *)value = (uint8_t)attributes[attribute];
    else
        *(size_t *)value = attributes[attribute];
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    BEGIN_CONTROL(cuptiSetThreadIdType);
    if ((unsigned)type > CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
        return CUPTI_ERROR_NOT_SUPPORTED;
    if (activity_is_tracing() && type != thread_id_type)
        reject_unless_framework(MISUSE_LATE_THREAD_ID_TYPE, "cuptiSetThreadIdType");
    thread_id_type = type;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    BEGIN_CONTROL(cuptiGetThreadIdType);
    if (!type)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *type = thread_id_type;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiFinalize(void)
{
    BEGIN_CONTROL(cuptiFinalize);
    reject_unless_framework(MISUSE_FINALIZE, "cuptiFinalize");
    activity_stop();
    callbacks_reset();
    return CUPTI_SUCCESS;
}
