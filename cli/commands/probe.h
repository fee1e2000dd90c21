/* `steptape probe` is the small CUDA job that `doctor` records. Its exit status says how far it
 * got. */
#pragma once

enum probe_status {
    PROBE_DONE = 0,
    PROBE_NO_DRIVER = 10,
    PROBE_NO_DEVICE = 11,
    PROBE_CUDA_FAILED = 12,
    PROBE_WRONG_RESULT = 13,
};

/* With --self-test it does this much work, in one block of device memory. */
enum {
    PROBE_KERNELS = 200,
    PROBE_COPIES = 2,
    PROBE_MEMSETS = 1,
    PROBE_BYTES = 4 << 20
};

/* With this operand it queues kernels of one length, and kills itself once PROBE_BUSY_FINISHED of
 * them have ended. The rest keep the GPU busy until then. */
#define PROBE_BUSY "busy"

enum {
    PROBE_BUSY_KERNEL_MS = 4,
    PROBE_BUSY_FINISHED = 400,
    PROBE_BUSY_QUEUED = 500
};
