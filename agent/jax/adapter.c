#include "agent/jax/adapter.h"

#include "agent/jax/arrays.h"
#include "agent/jax/compilations.h"
#include "agent/jax/executions.h"
#include "agent/jax/profiler.h"
#include "agent/jax/waits.h"
#include "agent/pytorch/context.h"
#include "agent/settings.h"
#include "host_timers/shape_sampling.h"
#include "tape/names.h"
#include "tape/own_rank.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>

#define CUDA_PLUGIN "xla_cuda_plugin"

typedef const struct pjrt_api *entry_function(void);

struct create_arguments {
    struct pjrt_header header;
    const struct pjrt_named_value *options;
    size_t option_count;
};

static entry_function *_Atomic plugins_entry;
static struct address_range plugin_span, plugin_data;
static _Atomic bool is_recording;

void jax_put_source(void)
{
    tape_put(TAPE_SOURCE,
             &(struct tape_source){TAPE_SOURCE_FRAMEWORK, true, tape_intern_string(TAPE_JAX), 0});
}

/* jax.distributed.initialize() gives these, whichever launcher it has learnt them from. */
static void note_rank(const struct create_arguments *arguments)
{
    const struct pjrt_named_value *rank =
        pjrt_find_value(arguments->options, arguments->option_count, "node_id");
    const struct pjrt_named_value *size =
        pjrt_find_value(arguments->options, arguments->option_count, "num_nodes");
    if (rank && size && rank->type == PJRT_INTEGER_VALUE && size->type == PJRT_INTEGER_VALUE &&
        size->integer > 1)
        tape_own_rank_set_group(rank->integer, size->integer);
}

static pjrt_error *create_client(void *arguments)
{
    int saved_errno = errno;
    note_rank(arguments);
    tape_recorder_start();
    errno = saved_errno;
    pjrt_error *error = pjrt_call(PJRT_CLIENT_CREATE, arguments);
    if (error || atomic_exchange(&is_recording, true))
        return error;
    jax_put_source();
    if (!settings_leave_out(TAPE_WITHOUT_FLOPS))
        shape_sampling_use();
    return NULL;
}

static int find_plugin(struct dl_phdr_info *library, size_t size, void *entry)
{
    (void)size;
    struct address_range span = {UINTPTR_MAX, 0}, data = {0};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        span.start = start < span.start ? start : span.start;
        span.end = end > span.end ? end : span.end;
        /* The part of a segment that its file does not hold has the zeros. */
        uintptr_t zeros = start + segment->p_filesz;
        if (segment->p_flags & PF_W && end - zeros > data.end - data.start)
            data = (struct address_range){zeros, end};
    }
    if ((uintptr_t)entry < span.start || (uintptr_t)entry >= span.end)
        return 0;
    plugin_span = span;
    plugin_data = data;
    return 1;
}

static bool is_known(const struct pjrt_api *api)
{
    return api->version.major == PJRT_MAJOR_VERSION &&
           api->version.minor >= PJRT_OLDEST_MINOR_VERSION && api->header.size <= sizeof(*api) &&
           api->header.size >
               offsetof(struct pjrt_api, slots[PJRT_EXECUTABLE_GET_COMPILED_MEMORY_STATS]);
}

static const struct pjrt_api *wrap(const struct pjrt_api *plugins)
{
    static struct pjrt_api ours;
    if (!is_known(plugins)) {
        tape_warn("JAX's steps, ops and arrays are not recorded: its CUDA plugin has PJRT version "
                  "%d.%d, and steptape knows %d.%d and later minor versions",
                  plugins->version.major, plugins->version.minor, PJRT_MAJOR_VERSION,
                  PJRT_OLDEST_MINOR_VERSION);
        return plugins;
    }
    pjrt = plugins;
    dl_iterate_phdr(find_plugin, plugins_entry);
    if (!settings_leave_out(TAPE_WITHOUT_PYTHON))
        context_start(RTLD_DEFAULT, "jax");
    /* A hook in a slot past the plugin's size is never seen. */
    memcpy(&ours, plugins, plugins->header.size);
    ours.header.extensions = profiler_wrap(plugins->header.extensions);
    ours.slots[PJRT_CLIENT_CREATE] = create_client;
    arrays_hook(&ours);
    compilations_hook(&ours);
    executions_hook(&ours);
    waits_hook(&ours);
    return &ours;
}

/* JAX loads its plugins under a lock. */
static const struct pjrt_api *get_api(void)
{
    static const struct pjrt_api *given;
    const struct pjrt_api *plugins = plugins_entry();
    int saved_errno = errno;
    given = given || !plugins ? given : wrap(plugins);
    errno = saved_errno;
    return given;
}

void *jax_wrap_entry(void *entry)
{
    Dl_info library;
    if (!dladdr(entry, &library) || !strstr(basename(library.dli_fname), CUDA_PLUGIN))
        return entry;
    entry_function *first = NULL;
    return atomic_compare_exchange_strong(&plugins_entry, &first, entry) || first == entry
               ? (void *)get_api
               : entry;
}

bool jax_is_recording(void)
{
    return atomic_load_explicit(&is_recording, memory_order_relaxed) && tape_rings_are_open();
}

bool jax_is_in_plugin(const void *address)
{
    return (uintptr_t)address >= plugin_span.start && (uintptr_t)address < plugin_span.end;
}

struct address_range jax_plugin_data(void)
{
    return plugin_data;
}

/* CUDA does not work in the child, and XLA's locks may have been held at the fork. */
void jax_after_fork(void)
{
    is_recording = false;
}
