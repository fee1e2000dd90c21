#include "agent/jax/profiler.h"

#include "agent/jax/plugin.h"
#include "agent/jax/ranges.h"

#include <stdatomic.h>

enum {
    PROFILER_EXTENSION = 1,
    /* Places in PLUGIN_Profiler_Api. */
    START = 5,
    STOP = 6,
    MOST_SLOTS = 64,
    MOST_VARIABLES = 8,
};

struct profiler_api {
    size_t size;
    void *own;
    pjrt_function *slots[MOST_SLOTS];
};

struct profiler_extension {
    struct pjrt_extension base;
    const struct profiler_api *api;
    int64_t context;
};

static const struct profiler_api *plugins;
static _Atomic int running;

/* XLA allows one profile at a time, so only that one's thread uses these. */
static const void **variables[MOST_VARIABLES];
static int variable_count;

/* No symbol leads to the variable, but nothing else in the plugin has the value of our handle. The
 * plugin's threads write other variables meanwhile, and a sanitizer has no bounds for them. */
__attribute__((no_sanitize("address", "thread"))) static void find_variables(void)
{
    struct address_range data = jax_plugin_data();
    uintptr_t first = (data.start + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    for (const void **word = (const void **)first;
         (uintptr_t)(word + 1) <= data.end && variable_count < MOST_VARIABLES; word++) {
        if (__atomic_load_n(word, __ATOMIC_RELAXED) == &ranges_guest)
            variables[variable_count++] = word;
    }
}

static void set_domain(const void *handle)
{
    for (int i = 0; i < variable_count; i++)
        __atomic_store_n(variables[i], handle, __ATOMIC_RELAXED);
}

static void end_profile(void)
{
    if (running > 0 && atomic_fetch_sub(&running, 1) == 1)
        set_domain(&ranges_guest);
}

static pjrt_error *start(void *arguments)
{
    if (!atomic_fetch_add(&running, 1)) {
        if (!variable_count)
            find_variables();
        set_domain(NULL);
    }
    pjrt_error *error = plugins->slots[START](arguments);
    if (error)
        end_profile();
    return error;
}

static pjrt_error *stop(void *arguments)
{
    pjrt_error *error = plugins->slots[STOP](arguments);
    end_profile();
    return error;
}

/* JAX takes the first extension of each type. */
const struct pjrt_extension *profiler_wrap(const struct pjrt_extension *extensions)
{
    static struct profiler_api api;
    static struct profiler_extension wrapper;
    const struct pjrt_extension *found = extensions;
    while (found && found->type != PROFILER_EXTENSION)
        found = found->next;
    plugins = found ? ((const struct profiler_extension *)found)->api : NULL;
    if (!plugins || plugins->size > sizeof(api))
        return extensions;
    memcpy(&api, plugins, plugins->size);
    api.slots[START] = start;
    api.slots[STOP] = stop;
    wrapper =
        (struct profiler_extension){{sizeof(wrapper), PROFILER_EXTENSION, extensions}, &api, 0};
    return &wrapper.base;
}

bool profiler_is_running(void)
{
    return running > 0;
}
