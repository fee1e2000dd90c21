/* CUPTI serves one client. These wrappers see another one arrive, such as torch.profiler, and step
 * aside before passing its call on, so that it gets its whole trace.
 *
 * Our own calls go through dlsym on CUPTI's handle, and so never come here. */
#include "cupti/search.h"
#include "cupti/session.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

enum {
    CUPTI_NOT_INITIALIZED = 15
};

/* None of the wrapped functions has more than four arguments, all pointers or integers. */
typedef int cupti_function(void *, void *, void *, void *);

static cupti_function *find_original(const char *name, cupti_function *wrapper, void *caller)
{
    cupti_function *found = dlsym(RTLD_NEXT, name);
    /* Python loads its extensions privately, and then only their own handles reach CUPTI. */
    Dl_info library;
    void *handle = !found && dladdr(caller, &library)
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    /* The caller may be another copy of the agent, whose wrapper leads back here. */
    if (handle && !dlsym(handle, "steptape_api_table"))
        found = dlsym(handle, name);
    if (!found || found == wrapper)
        found = (handle = cupti_find_mapped()) ? dlsym(handle, name) : NULL;
    return found;
}

#define WRAP(name)                                                                                 \
    __attribute__((visibility("default"))) int name(void *a, void *b, void *c, void *d)            \
    {                                                                                              \
        int saved_errno = errno;                                                                   \
        cupti_function *original = find_original(#name, name, __builtin_return_address(0));        \
        if (original)                                                                              \
            cupti_session_yield();                                                                 \
        errno = saved_errno;                                                                       \
        return original ? original(a, b, c, d) : CUPTI_NOT_INITIALIZED;                            \
    }

/* Every client calls one of these before it changes anything. */
WRAP(cuptiSubscribe)
WRAP(cuptiSubscribe_v2)
WRAP(cuptiActivityRegisterCallbacks)
WRAP(cuptiActivityRegisterTimestampCallback)
WRAP(cuptiActivitySetAttribute)
WRAP(cuptiActivityEnable)
WRAP(cuptiSetThreadIdType)
WRAP(cuptiFinalize)
