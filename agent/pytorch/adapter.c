#include "agent/pytorch/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

#define INIT_LOGGING "_ZN3c1011initLoggingEv"

static bool is_forked;

static void *library_at(void *address)
{
    Dl_info library;
    return dladdr(address, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void *pytorch_find_original(const char *symbol, void *caller)
{
    /* Python loads PyTorch privately, so RTLD_NEXT finds it only in programs that link it. */
    void *found = dlsym(RTLD_NEXT, symbol);
    void *library = found ? NULL : dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!found && !library)
        library = library_at(caller);
    return library ? dlsym(library, symbol) : found;
}

void pytorch_after_fork(void)
{
    is_forked = true;
}

bool pytorch_is_forked(void)
{
    return is_forked;
}

/* `import torch` calls this once all of its libraries are loaded, and before any op can run. That
 * is the one moment at which PyTorch allows a global callback to be added. */
void pytorch_init_logging(void) PYTORCH_EXPORT(INIT_LOGGING);
void pytorch_init_logging(void)
{
    static _Atomic bool hooked;
    int saved_errno = errno;
    void *caller = __builtin_return_address(0);
    void (*original)(void) = pytorch_find_original(INIT_LOGGING, caller);
    if (!atomic_exchange(&hooked, true)) {
        pytorch_prepare_allocator(caller);
        void *library = library_at(caller);
        pytorch_hook_ops(library ? library : RTLD_DEFAULT);
    }
    errno = saved_errno;
    if (original)
        original();
}
