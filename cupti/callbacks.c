#include "cupti/callbacks.h"

#include "cupti/call_watchers.h"
#include "tape/names.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_CALLBACK_ID = 2048
};
/* The state domain came with CUPTI 12.2, so older headers lack these. */
enum {
    STATE_DOMAIN = 6,
    STATE_FATAL_ERROR = 1,
    STATE_ERROR = 2
};

struct state_notification {
    CUptiResult result;
    const char *message;
};

enum effect {
    NO_EFFECT,
    ENDS_CONTEXT,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
    AWAITS_STREAM,
    AWAITS_EVENT,
    RECORDS_EVENT,
    STALLS_STREAM,
};

struct call_rule {
    const char *pattern;
    enum tape_call_kind kind;
    enum effect effect;
};

/* The calls worth their cost. Polls such as cudaEventQuery can outnumber launches five to one.
 * Matching by name takes in the calls of releases newer than this file. The first match wins. */
static const struct call_rule rules[] = {
    {"cu*LaunchCooperativeKernelMultiDevice", TAPE_CALL_GRAPH, NO_EFFECT},
    {"*cu*Launch*Kernel*", TAPE_CALL_LAUNCH, NO_EFFECT},
    {"cu*GraphLaunch*", TAPE_CALL_GRAPH, NO_EFFECT},
    {"cudaMemcpy*", TAPE_CALL_COPY, NO_EFFECT},
    {"cuMemcpy*", TAPE_CALL_COPY, NO_EFFECT},
    {"cudaMemset*", TAPE_CALL_MEMSET, NO_EFFECT},
    {"cuMemset*", TAPE_CALL_MEMSET, NO_EFFECT},
    {"cu?(da)StreamSynchronize", TAPE_CALL_SYNC, AWAITS_STREAM},
    {"cu?(da)EventSynchronize", TAPE_CALL_SYNC, AWAITS_EVENT},
    {"cu*Synchronize", TAPE_CALL_SYNC, NO_EFFECT},
    {"cu?(da)EventRecord?(WithFlags)", TAPE_CALL_SYNC, RECORDS_EVENT},
    {"cu?(da)StreamWaitEvent", TAPE_CALL_SYNC, STALLS_STREAM},
    {"cudaMalloc*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cudaFree*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cu*HostAlloc", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemAlloc*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemFree*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemCreate", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemRetainAllocationHandle", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemRelease", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemMap", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemUnmap", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cu*StreamBeginCapture*", TAPE_CALL_OTHER, BEGINS_CAPTURE},
    {"cu*StreamEndCapture", TAPE_CALL_OTHER, ENDS_CAPTURE},
    {"cudaDeviceReset", TAPE_CALL_OTHER, ENDS_CONTEXT},
    {"cuDevicePrimaryCtxReset", TAPE_CALL_OTHER, ENDS_CONTEXT},
    {"cuCtxDestroy", TAPE_CALL_OTHER, ENDS_CONTEXT},
};

/* By API layer and callback id. An entry is filled before its callback is enabled. */
static struct known_call {
    tape_name name;
    const struct call_rule *rule;
    bool has_own_default_stream; /* one for each thread */
} known_calls[2][MAX_CALLBACK_ID];

static _Atomic bool muted;
static struct call_watchers watchers;

/* The runtime makes driver calls of its own; only the outermost call is the job's. */
static TAPE_THREAD_LOCAL struct {
    uint32_t depth;
    uint32_t correlation;
    int64_t graph;
} open_call;

/* cudaLaunchKernel_ptsz_v7000 is cudaLaunchKernel to its users. */
static void plain_name(char *out, size_t size, const char *name)
{
    name += strspn(name, "_");
    size_t length = strcspn(name, "_");
    *(char *)mempcpy(out, name, length < size ? length : size - 1) = '\0';
}

static const struct call_rule *find_rule(const char *name)
{
    for (size_t i = 0; i < sizeof(rules) / sizeof(*rules); i++) {
        if (fnmatch(rules[i].pattern, name, FNM_EXTMATCH) == 0)
            return &rules[i];
    }
    return NULL;
}

static CUptiResult enable_calls(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain)
{
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
    for (uint32_t id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *versioned = NULL;
        if (cupti.GetCallbackName(domain, id, &versioned) != CUPTI_SUCCESS || !versioned)
            continue;
        char name[128];
        plain_name(name, sizeof(name), versioned);
        const struct call_rule *rule = find_rule(name);
        if (!rule)
            continue;
        known_calls[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id] =
            (struct known_call){tape_intern_string(name), rule, strstr(versioned, "_ptsz") != NULL};
        /* A retired id may be refused, which is no reason to give up the others. */
        CUptiResult enabled = cupti.EnableCallback(1, subscriber, domain, id);
        result = result == CUPTI_SUCCESS ? result : enabled;
    }
    return result;
}

CUptiResult callbacks_enable(CUpti_SubscriberHandle subscriber)
{
    /* Recording works without these three. */
    cupti.EnableDomain(1, subscriber, (CUpti_CallbackDomain)STATE_DOMAIN);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);

    CUptiResult result = enable_calls(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    return result == CUPTI_SUCCESS ? enable_calls(subscriber, CUPTI_CB_DOMAIN_DRIVER_API) : result;
}

void callbacks_watch(const struct call_watchers *given)
{
    watchers = *given;
}

void callbacks_mute(void)
{
    muted = true;
}

/* NVIDIA does not say whether these reach the activity records, so we read the calls. */
static void put_virtual_memory(CUpti_CallbackId id, const void *parameters)
{
    struct tape_virtual_memory memory = {0};
    if (id == CUPTI_DRIVER_TRACE_CBID_cuMemCreate) {
        const cuMemCreate_params *create = parameters;
        bool on_device = create->prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
        memory.action = TAPE_VIRTUAL_CREATE;
        memory.handle = (int64_t)*create->handle;
        memory.bytes = (int64_t)create->size;
        memory.device = on_device ? create->prop->location.id : TAPE_HOST_DEVICE;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle) {
        memory.action = TAPE_VIRTUAL_RETAIN;
        memory.handle =
            (int64_t) * ((const cuMemRetainAllocationHandle_params *)parameters)->handle;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemRelease) {
        memory.action = TAPE_VIRTUAL_RELEASE;
        memory.handle = (int64_t)((const cuMemRelease_params *)parameters)->handle;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemMap) {
        const cuMemMap_params *map = parameters;
        memory.action = TAPE_VIRTUAL_MAP;
        memory.handle = (int64_t)map->handle;
        memory.address = (int64_t)map->ptr;
        memory.bytes = (int64_t)map->size;
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemUnmap) {
        const cuMemUnmap_params *unmap = parameters;
        memory.action = TAPE_VIRTUAL_UNMAP;
        memory.address = (int64_t)unmap->ptr;
        memory.bytes = (int64_t)unmap->size;
    } else {
        return;
    }
    tape_put(TAPE_VIRTUAL_MEMORY, &memory);
}

/* Only a default stream needs its context, and another may belong to any. */
static int64_t stream_id(const struct known_call *known, CUcontext context, CUstream stream)
{
    bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    uint32_t id;
    return cupti.GetStreamIdEx &&
                   cupti.GetStreamIdEx(is_default ? context : NULL, stream,
                                       known->has_own_default_stream, &id) == CUPTI_SUCCESS
               ? (int64_t)id
               : -1;
}

/* After a call has succeeded, so that its handles are sound. In both layers they come first. */
static void put_order(const struct known_call *known, const CUpti_CallbackData *data)
{
    void *const *handles = data->functionParams;
    struct tape_order order = {TAPE_HOST_WAITS, -1, 0};
    enum effect effect = known->rule->effect;
    if (effect == RECORDS_EVENT)
        order = (struct tape_order){TAPE_RECORDS_EVENT, stream_id(known, data->context, handles[1]),
                                    (intptr_t)handles[0]};
    else if (effect == STALLS_STREAM)
        order = (struct tape_order){TAPE_STREAM_WAITS, stream_id(known, data->context, handles[0]),
                                    (intptr_t)handles[1]};
    else if (effect == AWAITS_STREAM)
        order.stream = stream_id(known, data->context, handles[0]);
    else if (effect == AWAITS_EVENT)
        order.event = (intptr_t)handles[0];
    if (order.event || (effect == AWAITS_STREAM && order.stream >= 0))
        tape_put(TAPE_ORDER, &order);
}

static void on_call_entry(const struct known_call *known, const CUpti_CallbackData *data)
{
    struct tape_call call = {data->correlationId, known->name, known->rule->kind, 0};
    /* In both layers the executable graph is the first argument. */
    if (call.kind == TAPE_CALL_GRAPH && data->functionParams)
        call.graph = (int64_t)(uintptr_t) * (void *const *)data->functionParams;
    if (open_call.depth++) {
        if (data->correlationId != open_call.correlation)
            tape_put(TAPE_CALL_ALIAS, &call);
        return;
    }
    /* Records that CUPTI still holds would go with the context. */
    if (known->rule->effect == ENDS_CONTEXT)
        cupti.ActivityFlushAll(0);
    watchers.before_call();
    open_call.correlation = data->correlationId;
    open_call.graph = call.graph;
    tape_put(TAPE_CALL_BEGIN, &call);
}

static void on_call_exit(const struct known_call *known, CUpti_CallbackId id,
                         const CUpti_CallbackData *data)
{
    if (!open_call.depth)
        return;
    bool failed = data->functionReturnValue && *(const int *)data->functionReturnValue != 0;
    if (known->rule->kind == TAPE_CALL_VIRTUAL_MEMORY && !failed && data->functionParams)
        put_virtual_memory(id, data->functionParams);
    if (--open_call.depth)
        return;
    if (known->rule->kind == TAPE_CALL_SYNC && !failed && data->functionParams)
        put_order(known, data);
    struct tape_call_end end = {failed};
    if (known->rule->kind == TAPE_CALL_GRAPH)
        watchers.put_launch_end(&end, open_call.graph);
    else
        tape_put(TAPE_CALL_END, &end);
    /* A capture that has gone wrong is ended with an error. */
    if (known->rule->effect == ENDS_CAPTURE || (known->rule->effect == BEGINS_CAPTURE && !failed))
        watchers.note_capture(known->rule->effect == BEGINS_CAPTURE);
}

static void on_graph_node(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    const CUpti_GraphData *graph = resource->resourceDescriptor;
    bool is_clone = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
    /* A node made outside a launch or copy is a clone to be, or was added by hand. */
    if (!graph || (!is_clone && !open_call.depth))
        return;
    uint64_t node = 0, original = 0;
    if (cupti.GetGraphNodeId(graph->node, &node) == CUPTI_SUCCESS &&
        (!is_clone || cupti.GetGraphNodeId(graph->originalNode, &original) == CUPTI_SUCCESS))
        tape_put(TAPE_GRAPH_NODE, &(struct tape_graph_node){(int64_t)node, (int64_t)original});
}

static void on_state(CUpti_CallbackId id, const struct state_notification *state)
{
    static _Atomic bool warned;
    if (id != STATE_FATAL_ERROR && id != STATE_ERROR)
        return;
    tape_count_loss("cupti_errors", 1);
    if (id == STATE_FATAL_ERROR) {
        tape_name why = tape_intern_string("CUPTI stopped after a fatal error");
        tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_CUPTI, false, why, cupti.version});
    }
    if (!atomic_exchange(&warned, true))
        tape_warn("kernel records may be missing: CUPTI reports error %d: %s", (int)state->result,
                  state->message ? state->message : "no message");
}

void callbacks_on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    (void)unused;
    if (atomic_load_explicit(&muted, memory_order_relaxed) || !data)
        return;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        const struct known_call *known =
            &known_calls[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id < MAX_CALLBACK_ID ? id : 0];
        const CUpti_CallbackData *call = data;
        if (known->rule && call->callbackSite == CUPTI_API_ENTER)
            on_call_entry(known, call);
        else if (known->rule)
            on_call_exit(known, id, call);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_graph_node(id, data);
    } else if ((int)domain == STATE_DOMAIN) {
        on_state(id, data);
    }
    errno = saved_errno;
}
