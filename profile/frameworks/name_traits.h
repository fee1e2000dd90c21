/* What the name of an op, range, CUDA call, kernel or copy can say about it.
 *
 * Each framework's file gives these traits to patterns, and names.h looks them up. A name has the
 * traits of every pattern that it matches, except that of each set marked "at most one" it keeps
 * only the first. So the order of patterns and of frameworks never matters. */
#pragma once

#include <stdint.h>

/* A set of the bits below. */
typedef uint64_t name_traits;

enum {
    /* These give its part in a training loop. They come first, since the step finder keeps them in
     * 32 bits. */
    NAME_OPTIMIZER_STEP = 1ULL << 0,
    NAME_ZERO_GRAD = 1ULL << 1,
    NAME_SCALER_UPDATE = 1ULL << 2,
    NAME_FETCH = 1ULL << 3,   /* of a batch from a DataLoader */
    NAME_SEEDING = 1ULL << 4, /* an op of the kinds that start a DataLoader's epoch */
    NAME_COMPILED_REGION = 1ULL << 5,
    NAME_COMPILED_FORWARD = 1ULL << 6, /* a compiled graph that has a backward */
    NAME_COMPILER = 1ULL << 7,         /* the compiler's own work */
    NAME_SAVING_OP = 1ULL << 8,
    NAME_TRANSFER = 1ULL << 9,         /* an op of the kinds that move a batch */
    NAME_CHANGE_IN_PLACE = 1ULL << 10, /* an op of the kinds that update a weight */
    NAME_ALIAS = 1ULL << 11,           /* an op that gives the same values again */
    NAME_LOOP_PARTS = (NAME_ALIAS << 1) - NAME_OPTIMIZER_STEP,

    /* At most one of these gives its place among the nodes. */
    NAME_BACKWARD_FRAME = 1ULL << 12, /* autograd's frame around one backward function */
    NAME_COLLECTIVE = 1ULL << 13,
    NAME_WRAPPER = 1ULL << 14,  /* a scope, even if it holds no op */
    NAME_OP = 1ULL << 15,       /* an operator or built-in backward function, never a scope */
    NAME_GRADIENT = 1ULL << 16, /* a graph node or call of the backward pass */
    NAME_UPDATE = 1ULL << 17,   /* an optimizer's graph node, or its op type */
    NAME_NODE_KINDS = (NAME_UPDATE << 1) - NAME_BACKWARD_FRAME,

    /* These say more about wrappers and ops. */
    NAME_TRANSPARENT = 1ULL << 18, /* a wrapper that adds nothing to a path */
    NAME_UNSHARDING = 1ULL << 19,
    NAME_COMPILED = 1ULL << 20,
    NAME_BARE_ALLOCATION = 1ULL << 21, /* every tensor is born in one, so it explains nothing */
    NAME_BLAS = 1ULL << 22,
    NAME_CONCATENATION = 1ULL << 23,
    NAME_QUALIFIED = 1ULL << 24,         /* it has a namespace, as the ops that users call do */
    NAME_AUTOGRAD_ENGINE = 1ULL << 25,   /* the engine's own, so no backward function */
    NAME_BACKWARD_FUNCTION = 1ULL << 26, /* for traces, which do not mark them */
    NAME_BACKWARD_SUFFIX = 1ULL << 27,   /* a backward function, unless it is qualified */

    /* These say more about collectives. */
    NAME_COLLECTIVE_NOTE = 1ULL << 28, /* describes the collective inside it */
    NAME_TIMED_ON_HOST = 1ULL << 29,   /* it launches no kernel, so its range gives its time */
    NAME_BATCH_END = 1ULL << 30,       /* launches one kernel for the calls before it */
    NAME_ROOTED = 1ULL << 31,          /* like a broadcast: not every rank waits for every other */

    /* At most one of these says what a kernel does. */
    NAME_FUSED_KERNEL = 1ULL << 32, /* computes, but may be named after a collective beside it */
    NAME_COMMUNICATION_KERNEL = 1ULL << 33,
    NAME_COMPUTE_KERNEL = 1ULL << 34,
    NAME_KERNELS = NAME_FUSED_KERNEL | NAME_COMMUNICATION_KERNEL | NAME_COMPUTE_KERNEL,

    /* At most one of these says what its time goes on. A communication kernel has none. */
    NAME_PROFILING = 1ULL << 35,
    NAME_INPUT = 1ULL << 36,
    NAME_COMPILING = 1ULL << 37,
    NAME_HOST_COLLECTIVE = 1ULL << 38,
    NAME_CACHE_LOOKUP = 1ULL << 39, /* of a compiler, for code that it has compiled */
    NAME_COMPILED_CODE = 1ULL << 40,
    NAME_SCALAR_READ = 1ULL << 41, /* which waits if the scalar is on a device */
    NAME_HOST_WAIT = 1ULL << 42,
    NAME_STREAM_WAIT = 1ULL << 43,
    NAME_GRAPH_BUILDING = 1ULL << 44,
    NAME_ALLOCATING = 1ULL << 45,
    NAME_FREEING = 1ULL << 46, /* which waits for the device too */
    NAME_FROM_PAGEABLE = 1ULL << 47,
    NAME_TO_PAGEABLE = 1ULL << 48,
    NAME_ACTIVITIES = (NAME_TO_PAGEABLE << 1) - NAME_PROFILING,

    /* At most one of these says whether a call starts device work. */
    NAME_LAUNCH = 1ULL << 49,
    NAME_CAPTURE_BEGIN = 1ULL << 50,
    NAME_CAPTURE_END = 1ULL << 51,
    NAME_LAUNCH_KINDS = NAME_LAUNCH | NAME_CAPTURE_BEGIN | NAME_CAPTURE_END,

    /* These say more about calls. */
    NAME_GRAPH_LAUNCH = 1ULL << 52,
    NAME_SYNCHRONIZE = 1ULL << 53,
    NAME_MEMCPY = 1ULL << 54,
    NAME_PROFILER_OVERHEAD = 1ULL << 55, /* an overhead that a job without a profiler is spared */

    NAME_ASSERTING_KERNEL = 1ULL << 56, /* it checks its inputs, as for an index out of range */
    NAME_WORKER_FETCH = 1ULL << 57,     /* a fetch from other processes */
    NAME_LOG_SOFTMAX = 1ULL << 58, /* cross entropy's ops, whose results are as large as logits */
    NAME_EVENT_WAIT = 1ULL << 59,  /* a call in which the host waits for an event */

    /* These are for the holders of a JAX function's arguments. */
    NAME_PARAMETER_ARGUMENT = 1ULL << 60,
    NAME_OPTIMIZER_ARGUMENT = 1ULL << 61,
    NAME_STATE_ARGUMENTS = NAME_PARAMETER_ARGUMENT | NAME_OPTIMIZER_ARGUMENT,

    NAME_FACTORY = 1ULL << 62, /* an op that makes a tensor from no other */

    NAME_MESSAGE_BATCH = 1ULL << 63, /* a range around the NCCL calls of batch_isend_irecv */
};

/* The importer turns each NAME_PROFILER_OVERHEAD into a call whose name starts with this. */
#define PROFILER_CALL_PREFIX "Profiler overhead: "
/* With that prefix, this call stands for the time between two windows of profiling. */
#define BETWEEN_WINDOWS "between windows"

/* With a number, this is the range that torch.profiler opens around each step. */
#define PROFILER_STEP_PREFIX "ProfilerStep#"
