#include "cupti/callbacks.h"

#include "cupti/arguments.h"
#include "cupti/call_watchers.h"
#include "cupti/device_errors.h"
#include "cupti/gpu_watcher.h"
#include "cupti/sharing/windows.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <string.h>

/* By API layer and callback id. An entry is filled before its callback is enabled. */
static struct known_call {
    tape_name name;
    struct call_rule rule; /* a copy, to spare each callback a cache miss */
    bool has_per_thread_stream;
    bool names_its_context; /* which need not be the current one */
    bool is_plain_copy;     /* cudaMemcpy or cudaMemcpyAsync */
    struct stream_place stream_place;
} known_calls[2][CALLBACK_ID_COUNT];

static _Atomic bool muted;
static struct call_watchers watchers;
/* Launches are left out: they are the most frequent, and seldom wait. */
static _Atomic int slow_calls_open;
static _Atomic uint32_t subscriptions_ended;

/* The runtime makes driver calls of its own; only the outermost call is the job's. */
static TAPE_THREAD_LOCAL struct {
    uint32_t depth;
    uint32_t silent_depth; /* of the calls that leave no record */
    uint32_t subscription; /* `subscriptions_ended`, as this thread last saw it */
    uint32_t correlation;
    bool copies_graph;
    int64_t graph;
} open_call;

static CUptiResult enable_calls(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain)
{
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
    for (uint32_t id = 1; id < CALLBACK_ID_COUNT; id++) {
        const char *versioned = NULL;
        if (cupti.GetCallbackName(domain, id, &versioned) != CUPTI_SUCCESS || !versioned)
            continue;
        char name[CALL_NAME_SIZE];
        call_plain_name(name, versioned);
        const struct call_rule *rule = call_rule_for(name);
        if (!rule)
            continue;
        struct known_call *known = &known_calls[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id];
        if (!known->rule.pattern)
            *known = (struct known_call){tape_intern_string(name),
                                         *rule,
                                         strstr(versioned, "_ptsz") != NULL,
                                         strcmp(versioned, "cuCtxSynchronize_v2") == 0,
                                         strcmp(name, "cudaMemcpy") == 0 ||
                                             strcmp(name, "cudaMemcpyAsync") == 0,
                                         arguments_find_stream(name, rule->effect)};
        /* A retired id may be refused, which is no reason to give up the others. */
        CUptiResult enabled = cupti.EnableCallback(1, subscriber, domain, id);
        result = result == CUPTI_SUCCESS ? result : enabled;
    }
    return result;
}

CUptiResult callbacks_enable(CUpti_SubscriberHandle subscriber)
{
    muted = false;
    /* Recording works without these three. */
    cupti.EnableDomain(1, subscriber, (CUpti_CallbackDomain)CUPTI_STATE_DOMAIN);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);

    CUptiResult result = enable_calls(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    return result == CUPTI_SUCCESS ? enable_calls(subscriber, CUPTI_CB_DOMAIN_DRIVER_API) : result;
}

static const struct known_call *known_call_of(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return NULL;
    const struct known_call *known =
        &known_calls[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id < CALLBACK_ID_COUNT ? id : 0];
    return known->rule.pattern ? known : NULL;
}

static bool is_graph_node(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return domain == CUPTI_CB_DOMAIN_RESOURCE && (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
                                                  id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}

bool callbacks_are_using(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return known_call_of(domain, id) || is_graph_node(domain, id) ||
           (int)domain == CUPTI_STATE_DOMAIN;
}

void callbacks_watch(const struct call_watchers *given)
{
    watchers = *given;
}

void callbacks_mute(void)
{
    muted = true;
}

bool callbacks_have_open_calls(void)
{
    return slow_calls_open > 0;
}

void callbacks_forget_open_calls(void)
{
    subscriptions_ended++;
    slow_calls_open = 0;
}

void callbacks_end_own_call(void)
{
    if (open_call.depth)
        tape_put(TAPE_CALL_END, &(struct tape_call_end){.failed = false});
    open_call.depth = 0;
}

/* Device records say so too, but a long kernel holds them back, and a job may die before any. */
static void note_first_use(CUcontext context)
{
    static _Atomic bool is_noted;
    uint32_t device;
    if (!context || is_noted || atomic_exchange(&is_noted, true))
        return;
    if (cupti.GetDeviceId && cupti.GetDeviceId(context, &device) == CUPTI_SUCCESS)
        gpu_watcher->used(device);
}

static bool is_about_memory(const struct known_call *known)
{
    return known->rule.kind == TAPE_CALL_MEMORY || known->rule.kind == TAPE_CALL_VIRTUAL_MEMORY;
}

static void on_call_entry(const struct known_call *known, const CUpti_CallbackData *data)
{
    struct tape_call call = {data->correlationId, known->name, .kind = known->rule.kind};
    /* In both layers the executable graph is the first argument. */
    if (call.kind == TAPE_CALL_GRAPH && data->functionParams)
        call.graph = (int64_t)(uintptr_t) * (void *const *)data->functionParams;
    windows_note_call(data->correlationId);
    if (open_call.depth++) {
        if (data->correlationId != open_call.correlation)
            tape_put(TAPE_CALL_ALIAS, &call);
        return;
    }
    /* Records that CUPTI still holds would go with the context. */
    if (known->rule.effect == ENDS_CONTEXT)
        cupti.ActivityFlushAll(0);
    if (call.kind != TAPE_CALL_LAUNCH)
        slow_calls_open++;
    open_call.correlation = data->correlationId;
    open_call.graph = call.graph;
    open_call.copies_graph = known->rule.effect == COPIES_GRAPH;
    /* A kernel that faults may never get a record, so its name and stream are taken here. In calls
     * other than launches, `symbolName` has been known to hold garbage. */
    if (call.kind == TAPE_CALL_LAUNCH && known->stream_place.offset && data->symbolName)
        call.kernel = tape_intern_again(data->symbolName);
    call.queue = arguments_queue(data, known->stream_place, known->has_per_thread_stream);
    call.context = (intptr_t)data->context;
    watchers.put_begin(&call, call_rule_is_brief(&known->rule),
                       known->is_plain_copy ? arguments_downloaded(data) : NULL);
}

static int result_of(const CUpti_CallbackData *data)
{
    return data->functionReturnValue ? *(const int *)data->functionReturnValue : 0;
}

static void on_silent_call(const struct known_call *known, CUpti_CallbackDomain domain,
                           const CUpti_CallbackData *data)
{
    if (data->callbackSite == CUPTI_API_ENTER) {
        open_call.silent_depth++;
        return;
    }
    if (!open_call.silent_depth || --open_call.silent_depth || open_call.depth || muted)
        return;
    /* In both layers the code to describe is the first argument. */
    if (known->rule.effect == DESCRIBES_ERROR && data->functionParams)
        device_errors_check_lookup(*(const int *)data->functionParams, domain);
    else if (known->rule.effect == POLLS && result_of(data))
        device_errors_check_result(result_of(data), known->name, domain, data->context);
}

static void on_call_exit(const struct known_call *known, CUpti_CallbackDomain domain,
                         CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    if (!open_call.depth)
        return;
    bool failed = result_of(data) != 0;
    if (known->rule.kind == TAPE_CALL_VIRTUAL_MEMORY && !failed && data->functionParams)
        arguments_put_virtual_memory(id, data->functionParams);
    if (--open_call.depth)
        return;
    if (known->rule.kind == TAPE_CALL_SYNC && !failed && data->functionParams && !muted)
        arguments_put_order(data, known->rule.effect, known->has_per_thread_stream);
    if (known->rule.effect == AWAITS_CONTEXT && !failed && !known->names_its_context && !muted)
        tape_put(TAPE_ORDER, &(struct tape_order){TAPE_HOST_WAITS_FOR_CONTEXT, -1, 0});
    if (failed && !muted)
        device_errors_check_result(result_of(data), known->name, domain, data->context);
    if (known->rule.kind == TAPE_CALL_MEMORY && !muted)
        arguments_put_failed_request(tape_name_text(known->name), data);
    if (!muted && (known->rule.kind == TAPE_CALL_LAUNCH || is_about_memory(known)))
        note_first_use(data->context);
    if (is_about_memory(known) && result_of(data) == CUDA_ERROR_OUT_OF_MEMORY)
        gpu_watcher->ran_out();
    struct tape_call_end end = {failed};
    if (known->rule.kind == TAPE_CALL_GRAPH)
        watchers.put_launch_end(&end, open_call.graph);
    else
        tape_put(TAPE_CALL_END, &end);
    if (known->rule.kind != TAPE_CALL_LAUNCH)
        slow_calls_open--;
    /* A capture that has gone wrong is ended with an error. */
    if (known->rule.effect == ENDS_CAPTURE || (known->rule.effect == BEGINS_CAPTURE && !failed))
        watchers.note_capture(known->rule.effect == BEGINS_CAPTURE);
}

static void on_graph_node(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    const CUpti_GraphData *graph = resource->resourceDescriptor;
    bool is_clone = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
    /* A node made outside a call that captures or adds it is a clone to be. */
    if (!graph || (!is_clone && (!open_call.depth || open_call.copies_graph)))
        return;
    uint64_t node = 0, original = 0;
    if (cupti.GetGraphNodeId(graph->node, &node) == CUPTI_SUCCESS &&
        (!is_clone || cupti.GetGraphNodeId(graph->originalNode, &original) == CUPTI_SUCCESS))
        tape_put(TAPE_GRAPH_NODE, &(struct tape_graph_node){(int64_t)node, (int64_t)original});
}

void callbacks_on_event(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    uint32_t subscription = atomic_load_explicit(&subscriptions_ended, memory_order_relaxed);
    if (open_call.subscription != subscription) {
        open_call.subscription = subscription;
        open_call.depth = open_call.silent_depth = 0;
    }
    const struct known_call *known = known_call_of(domain, id);
    if (known && call_rule_is_silent(&known->rule)) {
        on_silent_call(known, domain, data);
        return;
    }
    /* A call that has begun on the tape must end there, or it would pass for a hang. */
    if (atomic_load_explicit(&muted, memory_order_relaxed) && !open_call.depth)
        return;
    if (known && ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        on_call_entry(known, data);
    else if (known)
        on_call_exit(known, domain, id, data);
    else if (is_graph_node(domain, id) && !muted)
        on_graph_node(id, data);
}
