#include "cupti/sharing/subscription.h"

#include "cupti/callbacks.h"

#include <stdatomic.h>

enum {
    DOMAIN_COUNT = 8,
    /* Outside the two API domains, ids have no names by which we could tell that they exist. */
    MAX_UNNAMED_ID = 64,
};

static _Atomic bool exists;
static _Atomic CUpti_CallbackFunc client_callback;
static void *_Atomic client_data;
static _Atomic bool is_wanted[DOMAIN_COUNT][CALLBACK_ID_COUNT];

static bool is_in_table(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return (uint32_t)domain < DOMAIN_COUNT && id < CALLBACK_ID_COUNT;
}

static bool may_exist(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    const char *name;
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return id < MAX_UNNAMED_ID;
    return cupti.GetCallbackName(domain, id, &name) == CUPTI_SUCCESS;
}

bool subscription_begin(CUpti_CallbackFunc callback, void *data)
{
    if (atomic_exchange(&exists, true))
        return false;
    client_data = data;
    client_callback = callback;
    return true;
}

void subscription_end(CUpti_SubscriberHandle ours)
{
    subscription_enable_all(ours, false);
    exists = false;
}

bool subscription_exists(void)
{
    return exists;
}

CUptiResult subscription_enable(CUpti_SubscriberHandle ours, bool is_on,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    CUptiResult result = callbacks_are_using(domain, id)
                             ? CUPTI_SUCCESS
                             : cupti.EnableCallback(is_on, ours, domain, id);
    if (is_in_table(domain, id))
        is_wanted[domain][id] = is_on && result == CUPTI_SUCCESS;
    return result;
}

CUptiResult subscription_enable_domain(CUpti_SubscriberHandle ours, bool is_on,
                                       CUpti_CallbackDomain domain)
{
    if (!domain || !is_in_table(domain, 0))
        return cupti.EnableDomain(is_on, ours, domain);
    CUptiResult result = is_on ? cupti.EnableDomain(1, ours, domain) : CUPTI_SUCCESS;
    /* Disabling the whole domain would lose the ends of calls that other threads are in. */
    for (CUpti_CallbackId id = 1; result == CUPTI_SUCCESS && id < CALLBACK_ID_COUNT; id++) {
        if (atomic_exchange(&is_wanted[domain][id], is_on) && !is_on && may_exist(domain, id))
            subscription_enable(ours, false, domain, id);
    }
    return result;
}

CUptiResult subscription_enable_all(CUpti_SubscriberHandle ours, bool is_on)
{
    /* Each release refuses the domains that it does not have. */
    for (int domain = 1; domain < DOMAIN_COUNT; domain++)
        subscription_enable_domain(ours, is_on, (CUpti_CallbackDomain)domain);
    return CUPTI_SUCCESS;
}

void subscription_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (!atomic_load_explicit(&exists, memory_order_relaxed) || !is_in_table(domain, id) ||
        !is_wanted[domain][id])
        return;
    CUpti_CallbackFunc callback = client_callback;
    if (callback)
        callback(client_data, domain, id, data);
}
