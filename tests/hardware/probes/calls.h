/* What CUPTI's callbacks have told the client. The probes make their CUDA calls on one thread at a
 * time. */
#pragma once

#include "tests/hardware/probes/client.h"

void calls_enable(CUpti_SubscriberHandle subscriber);
void calls_on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data);

/* The correlation id of this thread's last call, once; 0 if it had no callback. */
uint32_t calls_take_correlation(void);

/* What the callback at the end of a call said. */
struct call_end {
    uint32_t correlation;
    int result;
    int64_t bytes, device; /* of an allocation that failed; otherwise -1 */
};

/* Of this thread's last call, once; all zero if it had no such callback. */
struct call_end calls_take_end(void);

/* Follows a graph node through its clones to the call that it was captured from, and returns that
 * call's correlation id, or 0. */
uint32_t calls_captured_by(uint64_t graph_node);
