/* Follows the NVTX ranges with which XLA says which program and op a thread is working on.
 *
 * XLA opens an op's range to launch it, and also to build it into a command buffer or to update it
 * there. So the op's span begins only with the range's first CUDA call or NCCL range. */
#pragma once

#include "host_timers/nvtx_guest.h"
#include "tape/records.h"

extern const struct nvtx_guest ranges_guest;

/* Before the record of an outermost CUDA call. */
void ranges_note_call(const struct tape_call *call);

/* After an execution. A profiler that starts in the middle of one takes the ends of its ranges. */
void ranges_leave(void);
