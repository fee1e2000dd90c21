/* The client's subscription. CUPTI takes one subscriber, and PyTorch never gives its place up, so
 * we stay that subscriber and forward the callbacks that the client has enabled. */
#pragma once

#include "cupti/library.h"

/* Returns false if there is a client already. */
bool subscription_begin(CUpti_CallbackFunc callback, void *data);

/* `ours` is our own handle, which the client has been given too. */
void subscription_end(CUpti_SubscriberHandle ours);

bool subscription_exists(void);

/* These do what CUPTI's functions do, but leave the callbacks that we use enabled. */
CUptiResult subscription_enable(CUpti_SubscriberHandle ours, bool is_on,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id);
CUptiResult subscription_enable_domain(CUpti_SubscriberHandle ours, bool is_on,
                                       CUpti_CallbackDomain domain);
CUptiResult subscription_enable_all(CUpti_SubscriberHandle ours, bool is_on);

/* For every callback. The others need the session's lock. */
void subscription_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
