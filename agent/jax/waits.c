#include "agent/jax/waits.h"

#include "agent/addresses.h"
#include "agent/jax/arrays.h"
#include "agent/jax/handles.h"
#include "agent/jax/plugin.h"
#include "agent/jax/saves.h"
#include "agent/jax/spans.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WAIT_BITS = 12,
    WAIT_REACH = 16,
    /* jax.device_get() is at most this many frames above the copies that it starts. */
    DEEPEST_DEVICE_GET = 4,
};

typedef void ready_function(pjrt_error *error, void *argument);

struct event_arguments {
    struct pjrt_header header;
    pjrt_event *event;
    ready_function *on_ready; /* These two are only in PJRT_Event_OnReady. */
    void *argument;
};

struct ready_event_arguments {
    struct pjrt_header header;
    pjrt_buffer *buffer;
    pjrt_event *event;
};

struct to_host_arguments {
    struct pjrt_header header;
    pjrt_buffer *buffer;
    void *layout, *destination;
    size_t size;
    pjrt_event *event;
};

/* The events that Python is about to wait for, with the names of those waits. */
static struct handles expected = {.bits = 13};

static struct wait {
    _Atomic bool is_taken;
    int64_t thread;
    ready_function *on_ready;
    void *argument;
} * waits; /* 2^WAIT_BITS of them */

/* The job may start a copy now and read it much later, when it need not wait at all. */
static bool only_starts_copy(void)
{
    return spans_is_called_from("copy_to_host_async", 1) &&
           !spans_is_called_from("device_get", DEEPEST_DEVICE_GET);
}

static void expect(const pjrt_event *event, const char *name)
{
    handles_put(&expected, (uintptr_t)event, tape_intern_again(name));
}

static pjrt_error *get_ready_event(void *arguments)
{
    pjrt_error *error = pjrt_call(PJRT_BUFFER_READY_EVENT, arguments);
    if (!error && jax_is_recording())
        expect(((struct ready_event_arguments *)arguments)->event, TAPE_JAX_BLOCKS);
    return error;
}

static pjrt_error *copy_to_host(void *given)
{
    const struct to_host_arguments *arguments = given;
    /* Without a destination, it only asks for the size. */
    bool is_recorded = arguments->destination && jax_is_recording();
    if (is_recorded)
        saves_note_download(arguments->buffer, arrays_type_of(arguments->buffer));
    pjrt_error *error = pjrt_call(PJRT_BUFFER_TO_HOST_BUFFER, given);
    if (!error && is_recorded && !only_starts_copy())
        expect(arguments->event, TAPE_JAX_READS);
    return error;
}

static void put_begin(int64_t thread, tape_name name)
{
    spans_enter_hook(&name);
    int64_t span = spans_begin_node(name, name);
    tape_put(TAPE_WAIT, &(struct tape_wait){thread, name});
    spans_end(span);
    spans_leave_hook(&name);
}

static void put_end(int64_t thread)
{
    tape_put(TAPE_WAIT, &(struct tape_wait){thread, 0});
}

/* The record comes first, because the job's own function wakes the thread. */
static void end_wait(pjrt_error *error, void *own)
{
    struct wait *wait = own;
    ready_function *on_ready = wait->on_ready;
    void *argument = wait->argument;
    put_end(wait->thread);
    wait->is_taken = false;
    on_ready(error, argument);
}

static struct wait *take_wait(const pjrt_event *event)
{
    for (size_t i = 0; i < WAIT_REACH; i++) {
        struct wait *wait =
            &waits[(hash_address((uintptr_t)event, WAIT_BITS) + i) % (1 << WAIT_BITS)];
        if (!atomic_exchange(&wait->is_taken, true))
            return wait;
    }
    return NULL;
}

static pjrt_error *call_when_ready(void *given)
{
    struct event_arguments *arguments = given;
    tape_name name = (tape_name)handles_take(&expected, (uintptr_t)arguments->event);
    struct wait *wait = name ? take_wait(arguments->event) : NULL;
    if (!wait)
        return pjrt_call(PJRT_EVENT_ON_READY, given);
    struct event_arguments jobs = *arguments;
    int64_t thread = wait->thread = syscall(SYS_gettid);
    wait->on_ready = jobs.on_ready;
    wait->argument = jobs.argument;
    put_begin(thread, name);
    arguments->on_ready = end_wait;
    arguments->argument = wait;
    pjrt_error *error = pjrt_call(PJRT_EVENT_ON_READY, given);
    *arguments = jobs;
    if (error) {
        put_end(thread);
        wait->is_taken = false;
    }
    return error;
}

static pjrt_error *await(void *given)
{
    const struct event_arguments *arguments = given;
    tape_name name = (tape_name)handles_take(&expected, (uintptr_t)arguments->event);
    if (name)
        put_begin(syscall(SYS_gettid), name);
    pjrt_error *error = pjrt_call(PJRT_EVENT_AWAIT, given);
    if (name)
        put_end(syscall(SYS_gettid));
    return error;
}

static pjrt_error *destroy_event(void *arguments)
{
    handles_take(&expected, (uintptr_t)((struct event_arguments *)arguments)->event);
    return pjrt_call(PJRT_EVENT_DESTROY, arguments);
}

void waits_hook(struct pjrt_api *api)
{
    waits = calloc(1 << WAIT_BITS, sizeof(*waits));
    if (!waits)
        return;
    api->slots[PJRT_BUFFER_READY_EVENT] = get_ready_event;
    api->slots[PJRT_BUFFER_TO_HOST_BUFFER] = copy_to_host;
    api->slots[PJRT_EVENT_ON_READY] = call_when_ready;
    api->slots[PJRT_EVENT_AWAIT] = await;
    api->slots[PJRT_EVENT_DESTROY] = destroy_event;
}
