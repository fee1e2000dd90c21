#include "agent/pytorch/adapter.h"

#include "agent/pytorch/clues.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/model_calls.h"
#include "agent/pytorch/survey.h"
#include "agent/pytorch/tensors.h"
#include "agent/settings.h"
#include "agent/symbols.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

#define INIT_LOGGING "_ZN3c1011initLoggingEv"

static _Atomic bool is_loaded;
static bool is_forked;

static void *library_at(void *address)
{
    Dl_info library;
    return dladdr(address, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void pytorch_after_fork(void)
{
    is_forked = true;
    context_after_fork();
    model_calls_after_fork();
}

void pytorch_restate_modules(void)
{
    survey_want(SURVEY_ALL_PATHS);
}

bool pytorch_is_loaded(void)
{
    return is_loaded;
}

bool pytorch_is_forked(void)
{
    return is_forked;
}

static bool calibrate_tensors(void *library)
{
    pytorch_hide_host_blocks(true);
    const char *problem = tensors_calibrate(library);
    pytorch_hide_host_blocks(false);
    if (problem)
        tape_warn("the roles and shapes of tensors are not recorded: %s", problem);
    return !problem;
}

static void hook(void *library)
{
    clues_start(library);
    bool reads_python = !settings_leave_out(TAPE_WITHOUT_PYTHON) && context_start(library, "torch");
    bool wants_inputs = settings.wants_shapes || !settings_leave_out(TAPE_WITHOUT_FLOPS);
    bool reads_tensors = (reads_python || wants_inputs) && calibrate_tensors(library);
    pytorch_hook_ops(library, reads_tensors);
}

/* `import torch` calls this once all of its libraries are loaded, and before any op can run. That
 * is the one moment at which PyTorch allows a global callback to be added. */
void pytorch_init_logging(void) EXPORTED_AS(INIT_LOGGING);
void pytorch_init_logging(void)
{
    int saved_errno = errno;
    void *caller = __builtin_return_address(0);
    FIND_ORIGINAL(pytorch_init_logging, INIT_LOGGING, C10_LIBRARY);
    if (!atomic_exchange(&is_loaded, true)) {
        pytorch_prepare_allocator();
        void *library = library_at(caller);
        if (!settings.is_passive)
            hook(library ? library : RTLD_DEFAULT);
    }
    errno = saved_errno;
    if (original)
        original();
}
