#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/calls.h"
#include "tests/simgpu/cupti/functions.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/model.h"
#include "tests/simgpu/driver/settings.h"

#include <stdatomic.h>

/* The headers have these from CUPTI 12.2. */
enum {
    DOMAIN_STATE = 6,
    DOMAIN_COUNT,
    STATE_FATAL_ERROR = 1,
    STATE_COUNT = 4
};

struct state_notification {
    CUptiResult result;
    const char *message;
};

/* Never freed: a callback may be under way on another thread. */
struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *data;
    atomic_bool enabled[DOMAIN_COUNT][MAX_CALLBACK_IDS];
};

static _Atomic CUpti_SubscriberHandle subscriber;

static uint32_t callback_count(CUpti_CallbackDomain domain)
{
    switch ((int)domain) {
    case CUPTI_CB_DOMAIN_DRIVER_API:
        return cupti_release()->driver_callbacks;
    case CUPTI_CB_DOMAIN_RUNTIME_API:
        return cupti_release()->runtime_callbacks;
    case CUPTI_CB_DOMAIN_RESOURCE:
        return cupti_release()->number >= 1300 ? RESOURCE_NODE_SET_PARAMS + 1
                                               : RESOURCE_NODE_UPDATED;
    case CUPTI_CB_DOMAIN_SYNCHRONIZE:
        return CUPTI_CBID_SYNCHRONIZE_SIZE;
    case CUPTI_CB_DOMAIN_NVTX:
        return CUPTI_CBID_NVTX_SIZE;
    case DOMAIN_STATE:
        return cupti_release()->number >= 1202 ? STATE_COUNT : 0;
    default:
        return 0;
    }
}

bool callback_exists(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return id > 0 && id < callback_count(domain);
}

bool callback_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    CUpti_SubscriberHandle current = subscriber;
    return current && current->enabled[domain][id];
}

static void announce(enum site site, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *details)
{
    CUpti_SubscriberHandle current = subscriber;
    if (current && current->enabled[domain][id])
        CALL_CLIENT(site, current->callback(current->data, domain, id, details));
}

void announce_call(struct api_call *call, int *result)
{
    CUcontext context = context_current();
    CUpti_CallbackData details = {.callbackSite = result ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                                  .functionName = call->function,
                                  .functionParams = call->parameters,
                                  .functionReturnValue = result,
                                  .symbolName = call->symbol,
                                  .context = context,
                                  .contextUid = context ? context->id : 0,
                                  .correlationData = &call->correlation_data,
                                  .correlationId = call->correlation};
    announce(SITE_API_CALLBACK, call->domain, call->id, &details);
}

void announce_resource(CUpti_CallbackIdResource id, CUcontext context, CUstream stream,
                       void *descriptor)
{
    CUpti_ResourceData details = {context, {stream}, descriptor};
    announce(SITE_RESOURCE_CALLBACK, CUPTI_CB_DOMAIN_RESOURCE, id, &details);
}

void announce_synchronized(CUcontext context, CUstream stream)
{
    announce(SITE_RESOURCE_CALLBACK, CUPTI_CB_DOMAIN_SYNCHRONIZE,
             stream ? CUPTI_CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED
                    : CUPTI_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED,
             &(CUpti_SynchronizeData){context, stream});
}

void announce_fatal_error(CUptiResult result, const char *message)
{
    announce(SITE_STATE_CALLBACK, (CUpti_CallbackDomain)DOMAIN_STATE, STATE_FATAL_ERROR,
             &(struct state_notification){result, message});
}

void callbacks_reset(void)
{
    subscriber = NULL;
    calls_reset_ids();
}

bool simgpu_serves_copy(const void *copy, const char *function)
{
    static const void *_Atomic first;
    const void *served = first;
    if (!served && strstr(function, "Subscribe"))
        atomic_compare_exchange_strong(&first, &served, copy);
    /* These three answer even without a driver. */
    return !served || served == copy ||
           strstr("cuptiGetVersion cuptiGetResultString cuptiGetCallbackName", function);
}

CUptiResult simgpu_cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                  void *data)
{
    CUptiResult refusal = rules_check_control("cuptiSubscribe");
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (refusal == CUPTI_SUCCESS) {
        CUpti_SubscriberHandle nobody = NULL, applicant = NEW(struct CUpti_Subscriber_st);
        applicant->callback = callback;
        applicant->data = data;
        if (atomic_compare_exchange_strong(&subscriber, &nobody, applicant)) {
            *handle = applicant;
            return CUPTI_SUCCESS;
        }
        free(applicant);
        refusal = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    rules_note_refusal();
    return refusal;
}

CUptiResult simgpu_cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                     void *data, void *options)
{
    return simgpu_cuptiSubscribe(handle, callback, data);
}

CUptiResult simgpu_cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    BEGIN_CONTROL(cuptiUnsubscribe);
    if (!handle || handle != subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    callbacks_reset();
    return CUPTI_SUCCESS;
}

static CUptiResult enable_range(bool enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, uint32_t first, uint32_t end)
{
    if (!handle || handle != subscriber || !callback_exists(domain, first))
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (uint32_t id = first; id < end; id++)
        handle->enabled[domain][id] = enable && handle->callback;
    return CUPTI_SUCCESS;
}

CUptiResult simgpu_cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                       CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    BEGIN_CONTROL(cuptiEnableCallback);
    if (!id)
        return enable_range(enable, handle, domain, 1, callback_count(domain));
    return enable_range(enable, handle, domain, id, id + 1);
}

CUptiResult simgpu_cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
                                     CUpti_CallbackDomain domain)
{
    BEGIN_CONTROL(cuptiEnableDomain);
    return enable_range(enable, handle, domain, 1, callback_count(domain));
}

CUptiResult simgpu_cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle handle)
{
    BEGIN_CONTROL(cuptiEnableAllDomains);
    for (CUpti_CallbackDomain domain = 1; (int)domain < DOMAIN_COUNT; domain++)
        enable_range(enable, handle, domain, 1, callback_count(domain));
    return handle && handle == subscriber ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
