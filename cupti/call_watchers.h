/* For other parts of the agent that need to know of some CUDA calls. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

struct call_watchers {
    /* CUDA graphs take steps out of the framework's sight. */
    void (*note_capture)(bool begins);
    /* Puts the record that ends a launch of `graph`. */
    void (*put_launch_end)(const struct tape_call_end *end, int64_t graph);
    /* Puts the record that begins an outermost call, which may lie outside any op. `is_brief` is
     * false for a call that may wait for the GPU, copy or allocate. `downloaded` is the GPU's
     * address that it copies to the host, or NULL. */
    void (*put_begin)(const struct tape_call *call, bool is_brief, const void *downloaded);
};

/* At load. */
void callbacks_watch(const struct call_watchers *given);

/* The bytes that this thread's last allocation asked for, if it failed; else 0. Gives each once. */
int64_t cupti_take_failed_request(void);
