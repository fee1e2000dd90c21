#include "cupti/library.h"

#include "cupti/search.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <link.h>

struct cupti_library cupti;

bool cupti_load(void)
{
    void *handle = cupti_search();
    if (!handle)
        return false;
    struct link_map *library;
    cupti.path = dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0 ? library->l_name : "CUPTI";

    const char *missing = NULL;
#define RESOLVE(name)                                                                              \
    cupti.name = dlsym(handle, "cupti" #name);                                                     \
    missing = cupti.name ? missing : "cupti" #name;
    CUPTI_FUNCTIONS(RESOLVE)
#undef RESOLVE
    cupti.GetStreamIdEx = dlsym(handle, "cuptiGetStreamIdEx");
    cupti.GetDeviceId = dlsym(handle, "cuptiGetDeviceId");
    if (missing) {
        tape_warn("kernels are not recorded: %s has no %s", cupti.path, missing);
        return false;
    }
    if (cupti.GetVersion(&cupti.version) != CUPTI_SUCCESS || cupti.version < CUPTI_VERSION_12_1) {
        tape_warn("kernels are not recorded: %s is older than CUPTI 12.1", cupti.path);
        return false;
    }
    return true;
}

const char *cupti_error_name(CUptiResult result)
{
    const char *name = NULL;
    return cupti.GetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "unknown error";
}
