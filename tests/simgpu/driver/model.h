/* The simulated machine: devices, contexts, streams, memory and graphs. */
#pragma once

#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/bridge.h"
#include "tests/simgpu/common/catalog.h"
#include "tests/simgpu/driver/fault.h"
#include "tests/simgpu/driver/work.h"

/* Guards every structure below. It is never held across a wait or a call to CUPTI's client. */
extern pthread_mutex_t model_lock;

struct device {
    int ordinal;  /* As the process counts. Invisible devices follow the visible ones. */
    int physical; /* As the machine counts. */
    uint64_t used_bytes;
    CUcontext primary; /* NULL while it is not active. */
    int primary_users;
    bool has_had_context;
    bool runtime_uses_primary;
};

/* Contexts and streams are never freed, so a stale handle gives an error and no crash. */
struct CUctx_st {
    uint32_t id;
    struct device *device;
    bool destroyed;
    CUstream null_stream;
    int64_t busy_until_ns;          /* Over all its streams. */
    int64_t blocking_busy_until_ns; /* Over those that the null stream waits for. */
    uint32_t peers;                 /* A bit for each device that it may access. */
};

/* How many launches a stream takes before the next one blocks. */
enum {
    STREAM_DEPTH = 1024
};

struct CUstream_st {
    uint32_t id;
    CUcontext context;
    unsigned flags;
    int priority;
    bool destroyed;
    int64_t busy_until_ns;
    CUgraph capture; /* The graph that takes its work, or NULL. */
    uint64_t queued;
    int64_t *recent_ends_ns; /* A ring of STREAM_DEPTH, made at the first launch. */
};

/* startup.c */
CUresult driver_ready(void);
bool driver_blocks_launches(void); /* CUDA_LAUNCH_BLOCKING was 1 when the driver started. */

/* device.c */
void devices_discover(void);
int devices_visible(void);
struct device *device_at(int ordinal);        /* Invisible ones too. */
struct device *device_find(CUdevice ordinal); /* NULL unless it is visible. */
CUuuid device_uuid(const struct device *device);
int device_attribute(const struct device *device, CUdevice_attribute attribute);
bool device_charge(struct device *device, uint64_t bytes); /* Needs model_lock. */

/* context.c */
CUcontext context_current(void);              /* NULL if there is none, or it was destroyed. */
CUresult context_require(CUcontext *context); /* It fails after a fault, too. */
CUresult context_drain(CUcontext context);    /* Waits until it is idle, or until a fault. */
int64_t contexts_busy_until(void);

/* stream.c */
CUstream stream_new(CUcontext context, unsigned flags, int priority);
CUresult stream_resolve(CUstream *stream);             /* Turns a special handle into a stream. */
int64_t stream_ready_at(CUstream stream);              /* Needs model_lock. */
void stream_extend(CUstream stream, int64_t until_ns); /* Needs model_lock. */
/* Captures `work`, or else queues, performs and reports it. `end_ns` is 0 if it was captured. */
CUresult stream_submit(CUstream stream, struct work *work);
void stream_schedule(CUstream stream, struct work *work); /* Only gives it its times. */
/* Blocks while the queue is full, and with CUDA_LAUNCH_BLOCKING until a launch has ended. */
CUresult stream_throttle(CUstream stream, const struct work *work);
CUresult stream_run_on_host(CUstream stream, CUhostFn function, void *data);

/* copy.c */
void copy_perform(const struct work *work);
CUresult copy_describe(struct work *work, const CUDA_MEMCPY3D *shape);
CUresult memset_describe(struct work *work, const CUDA_MEMSET_NODE_PARAMS *shape);

/* kernel.c */
CUresult kernel_describe(struct work *result, CUfunction function, const CUlaunchConfig *config,
                         void **arguments);

/* event.c */
CUresult event_record(CUevent event, CUstream stream);
CUresult event_hold_stream(CUevent event, CUstream stream);

/* memory.c */
struct region {
    char *base;
    size_t bytes;
    CUpti_ActivityMemoryKind kind;
    enum {
        REGION_OWNED,
        REGION_POOLED,
        REGION_REGISTERED,
        REGION_VARIABLE,
        REGION_MAPPED
    } origin;
    int device;
    CUcontext context;
    bool is_accessible; /* For a mapping: cuMemSetAccess has been called. */
    void *backing;      /* The pool, or the physical allocation that is mapped. */
};
char *memory_map(size_t bytes, int protection); /* Aligned to 2 MiB. NULL on failure. */
void region_add(const struct region *region);   /* These three need model_lock. */
struct region *region_find(const void *address);
void region_remove(struct region *region);
struct place memory_locate(const void *address);
void memory_release_context(CUcontext context);
CUresult memory_free(void *address, CUstream stream);

/* pool.c */
void pool_give_back(const struct region *region, struct pool_state *after); /* Needs model_lock. */
void pools_trim_after_sync(const struct device *device);

/* graph_capture.c */
CUresult graph_capture(CUgraph graph, const struct work *work);
void graph_join(CUgraph graph, CUstream stream); /* Needs model_lock. */
CUresult graph_refuse(CUstream stream);          /* An error if `stream` is being captured. */

static inline char *host_pointer(CUdeviceptr address)
{
    return (char *)(uintptr_t)address;
}

/*
 * The body of a driver entry point: evaluates `expression` between CUPTI's callbacks. The
 * remaining arguments fill the call's parameter structure.
 */
#define TRACED_AS(name, kernel, check, expression, parameter_pointer)                              \
    ({                                                                                             \
        struct api_call call_ = {.domain = CUPTI_CB_DOMAIN_DRIVER_API,                             \
                                 .id = CUPTI_DRIVER_TRACE_CBID_##name,                             \
                                 .function = #name,                                                \
                                 .parameters = (parameter_pointer),                                \
                                 .symbol = (kernel)};                                              \
        simgpu_call_enter(&call_);                                                                 \
        CUresult status_ = (check);                                                                \
        (CUresult) simgpu_call_leave(&call_, status_ ? status_ : (CUresult)(expression));          \
    })
#define TRACED(name, expression, ...)                                                              \
    TRACED_AS(name, NULL, driver_ready(), expression, (&(name##_params){__VA_ARGS__}))
#define TRACED_LAUNCH(name, function, expression, ...)                                             \
    TRACED_AS(name, simgpu_function_name(function), driver_ready(), expression,                    \
              (&(name##_params){__VA_ARGS__}))

/* Stores a result for the caller. */
#define GIVE(pointer, value)                                                                       \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* Returns from the function if `expression` fails. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        CUresult failure_ = (expression);                                                          \
        if (failure_ != CUDA_SUCCESS)                                                              \
            return failure_;                                                                       \
    } while (0)
