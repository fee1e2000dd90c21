#include "agent/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* For a hook that was reached by a jump from an original, and so seems to be called by us. */
static void *_Atomic last_library;

static bool is_ours(const void *address)
{
    Dl_info theirs, ours;
    return dladdr(address, &theirs) && dladdr((void *)&last_library, &ours) &&
           theirs.dli_fbase == ours.dli_fbase;
}

/* A handle that gave a symbol stays open, so the symbol stays valid. */
static void *find_in(const char *file, const char *symbol)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? dlsym(library, symbol) : NULL;
    if (found && !is_ours(found)) {
        last_library = library;
        return found;
    }
    if (library)
        dlclose(library);
    return NULL;
}

void *symbols_find(const char *symbol, const char *library, void *caller)
{
    int saved_errno = errno;
    Dl_info calling;
    /* Python loads a framework privately, so RTLD_NEXT finds it only in programs that link it. */
    void *found = dlsym(RTLD_NEXT, symbol);
    if (!found)
        found = find_in(library, symbol);
    if (!found && dladdr(caller, &calling))
        found = find_in(calling.dli_fname, symbol);
    if (!found && last_library)
        found = dlsym(last_library, symbol);
    dlerror();
    errno = saved_errno;
    return found;
}
