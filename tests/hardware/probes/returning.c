/* Probes of whether a client can stop tracing, let something else use CUPTI, and start again. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/capture.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/timing.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

#define KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL

enum {
    RETURNS = 3,
    LAUNCHES = 10,
    KERNEL_NS = 1000000,
    GRAPH_KERNELS = 4,
    VISITOR_BUFFER_BYTES = 1 << 20,
    COMPLETION_WAIT_MS = 50,
    /* CUpti_ActivityAttribute. The headers have it from 13.2. */
    USER_DEFINED_RECORDS = 11
};

/* Each is to come to RETURNS times what one return launches. */
static struct {
    int64_t kernels, launches, old_nodes, new_nodes, unseen_nodes;
} right;

/* The first error of the client in between, and the bytes of records that it got. */
static int visitor_error;
static _Atomic int64_t visitor_bytes;

/* A record from an earlier return can have the same id, but not these times. */
static bool is_right(uint32_t launch, int64_t from_ns, int64_t until_ns)
{
    const struct record *kernel = records_find(KERNEL, launch);
    return kernel && record_lasts(kernel, KERNEL_NS) && (int64_t)kernel->end_ns > from_ns &&
           (int64_t)kernel->start_ns < until_ns;
}

static void count_launches(void)
{
    uint32_t launches[LAUNCHES];
    int64_t from_ns = now_ns(CLOCK_REALTIME);
    for (int i = 0; i < LAUNCHES; i++) {
        gpu_spin(NULL, KERNEL_NS);
        launches[i] = calls_take_correlation();
    }
    CUDA(cuStreamSynchronize, NULL);
    int64_t until_ns = now_ns(CLOCK_REALTIME);
    client_flush();
    for (int i = 0; i < LAUNCHES; i++)
        right.launches += is_right(launches[i], from_ns, until_ns);
}

static uint32_t replay(const struct graph *graph)
{
    CUDA(cuGraphLaunch, graph->executable, graph->stream);
    uint32_t launch = calls_take_correlation();
    CUDA(cuStreamSynchronize, graph->stream);
    client_flush();
    return launch;
}

static int nodes_traced_to_capture(const struct graph *graph)
{
    int64_t first = records_totals().all;
    uint32_t launch = replay(graph);
    int count = 0;
    for (int i = 0; i < graph->node_count; i++)
        count += capture_find_replayed(first, launch, graph->nodes[i].correlation) != NULL;
    return count;
}

static int nodes_with_id_of_launch(const struct graph *graph)
{
    int64_t first = records_totals().all;
    uint32_t launch = replay(graph);
    int count = 0;
    for (const struct record *record; (record = records_at(first)); first++)
        count += record->kind == KERNEL && launch && record->correlation == launch;
    return count;
}

/* Graphs are made before the first absence, during each, and after each. */
static void leave_and_return(void (*leave)(void), void (*come_back)(void))
{
    struct graph old, unseen, new;
    gpu_start();
    capture(&old, GRAPH_KERNELS, 0);
    replay(&old);
    for (int i = 0; i < RETURNS; i++) {
        leave();
        capture(&unseen, GRAPH_KERNELS, 0);
        come_back();
        int64_t before = client_flushed_kernels();
        count_launches();
        capture(&new, GRAPH_KERNELS, 0);
        right.old_nodes += nodes_traced_to_capture(&old);
        right.new_nodes += nodes_traced_to_capture(&new);
        right.unseen_nodes += nodes_with_id_of_launch(&unseen);
        right.kernels += records_totals().kernels - before;
        fact("returns", i + 1);
    }
    fact("launches", RETURNS * LAUNCHES);
    fact("nodes_of_each_graph", RETURNS * GRAPH_KERNELS);
    fact("kernels", right.kernels);
    fact("right_launches", right.launches);
    fact("right_nodes_made_before", right.old_nodes);
    fact("right_nodes_made_meanwhile", right.unseen_nodes);
    fact("right_nodes_made_after", right.new_nodes);
    fact("untimed", records_totals().untimed_kernels);
    fact("unreadable_buffers", records_totals().unreadable_buffers);
    fact("visitor_error", visitor_error);
    fact("visitor_bytes", visitor_bytes);
}

void probe_return_alone(void)
{
    leave_and_return(client_detach, client_attach);
}

static void change_thread_ids(void)
{
    static bool are_system_ids;
    are_system_ids = !are_system_ids;
    client_flush();
    client_switch_kinds(false);
    CUPTI(cuptiSetThreadIdType, are_system_ids ? CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
                                               : CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
}

static void enable_kinds(void)
{
    client_switch_kinds(true);
}

void probe_return_after_thread_ids(void)
{
    leave_and_return(change_thread_ids, enable_kinds);
}

/* The visitor is the client in between. It goes on after an error, which is its own affair. */
static void *visitor_library;

static void open_visitor_library(const char *path)
{
    if (!(visitor_library = dlopen(path, RTLD_LAZY)))
        give_up(path, dlerror());
}

/* The build's headers may lack these functions. All their parameters are words. */
static int visitor_call(const char *name, const uintptr_t arguments[4])
{
    int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t) = dlsym(visitor_library, name);
    int result = function ? function(arguments[0], arguments[1], arguments[2], arguments[3])
                          : CUPTI_ERROR_NOT_SUPPORTED;
    visitor_error = visitor_error ? visitor_error : result;
    return result;
}

#define WORD(value) ((uintptr_t)(value))
#define VISITOR(function, ...) visitor_call(#function, (uintptr_t[4]){__VA_ARGS__})

static void visitor_on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data)
{
    (void)unused, (void)domain, (void)id, (void)data;
}

static void visitor_on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(VISITOR_BUFFER_BYTES);
    *size = *buffer ? VISITOR_BUFFER_BYTES : 0;
    *most_records = 0;
}

static void visitor_on_request_v2(uint8_t **buffer, size_t *size, size_t *most_records,
                                  void *details)
{
    (void)details;
    visitor_on_request(buffer, size, most_records);
}

static void visitor_on_complete_v2(uint8_t *buffer, size_t size, size_t valid_bytes, void *details)
{
    (void)size, (void)details;
    visitor_bytes += (int64_t)valid_bytes;
    if (!loans_number(buffer))
        free(buffer);
}

static void visitor_on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                size_t valid_bytes)
{
    (void)context, (void)stream;
    visitor_on_complete_v2(buffer, size, valid_bytes, NULL);
}

static void launch_for_visitor(void)
{
    for (int i = 0; i < LAUNCHES; i++)
        gpu_spin(NULL, 0);
    CUDA(cuStreamSynchronize, NULL);
    VISITOR(cuptiActivityFlushAll, 0);
    sleep_ms(COMPLETION_WAIT_MS);
}

static void give_way_to_copy(void)
{
    CUpti_SubscriberHandle handle;
    client_detach();
    if (VISITOR(cuptiSubscribe, WORD(&handle), WORD(visitor_on_event)))
        return;
    VISITOR(cuptiActivityRegisterCallbacks, WORD(visitor_on_request), WORD(visitor_on_complete));
    VISITOR(cuptiActivityEnable, KERNEL);
    launch_for_visitor();
    VISITOR(cuptiActivityDisable, KERNEL);
    VISITOR(cuptiUnsubscribe, WORD(handle));
}

void probe_return_after_copy(const char *library)
{
    CUDA(cuInit, 0);
    open_visitor_library(library);
    if (dlsym(visitor_library, "cuptiGetVersion") == client_symbol("cuptiGetVersion"))
        give_up(library, "it is the same copy of CUPTI");
    leave_and_return(give_way_to_copy, client_attach);
}

static void choose_user_defined_records(CUpti_SubscriberHandle handle, uint8_t is_on)
{
    size_t size = sizeof(is_on);
    VISITOR(cuptiActivitySetAttribute_v2, WORD(handle), USER_DEFINED_RECORDS, WORD(&size),
            WORD(&is_on));
}

/* Like PyTorch's Cuspy, it chooses the fields of its records, and undoes that when it ends. */
static void give_way_to_version_2(void)
{
    /* CUpti_ActivityConfig. Field 0 is the kind. */
    int fields[] = {0};
    struct {
        size_t size;
        struct {
            size_t size, count;
            int *fields;
        } selection;
    } config = {sizeof(config), {sizeof(config.selection), COUNT_OF(fields), fields}};
    CUpti_SubscriberHandle handle;
    client_detach();
    if (VISITOR(cuptiSubscribe_v2, WORD(&handle), WORD(visitor_on_event)))
        return;
    choose_user_defined_records(handle, true);
    if (!VISITOR(cuptiActivityRegisterCallbacks_v2, WORD(handle), WORD(visitor_on_request_v2),
                 WORD(visitor_on_complete_v2))) {
        VISITOR(cuptiActivityEnable_v2, WORD(handle), KERNEL, WORD(&config));
        launch_for_visitor();
        VISITOR(cuptiActivityDisable_v2, WORD(handle), KERNEL);
    }
    choose_user_defined_records(handle, false);
    VISITOR(cuptiUnsubscribe, WORD(handle));
}

void probe_return_after_version_2(void)
{
    CUDA(cuInit, 0);
    open_visitor_library(client_cupti_path());
    leave_and_return(give_way_to_version_2, client_attach);
}
