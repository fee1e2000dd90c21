#include "agent/jax/adapter.h"

#include "agent/jax/arrays.h"
#include "agent/jax/compilations.h"
#include "agent/jax/executions.h"
#include "agent/jax/plugin.h"
#include "agent/jax/profiler.h"
#include "agent/jax/waits.h"
#include "agent/pytorch/context.h"
#include "agent/settings.h"
#include "host_timers/shape_sampling.h"
#include "tape/own_rank.h"
#include "tape/recorder.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#define CUDA_PLUGIN "xla_cuda_plugin"

typedef const struct pjrt_api *entry_function(void);

struct create_arguments {
    struct pjrt_header header;
    const struct pjrt_named_value *options;
    size_t option_count;
};

static entry_function *_Atomic plugins_entry;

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
    if (!error && jax_start_recording() && !settings_leave_out(TAPE_WITHOUT_FLOPS))
        shape_sampling_use();
    return error;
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
    jax_locate_plugin(plugins_entry);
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
