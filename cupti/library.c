#include "cupti/library.h"

#include "cupti/search.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <link.h>

struct cupti_library cupti;

static int note_addresses(struct dl_phdr_info *library, size_t size, void *function)
{
    (void)size;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        uintptr_t start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
        if (library->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)function - start < library->dlpi_phdr[i].p_memsz) {
            cupti.start = start;
            cupti.end = start + library->dlpi_phdr[i].p_memsz;
        }
    }
    return cupti.end != 0;
}

bool cupti_defines(const void *function)
{
    return (uintptr_t)function >= cupti.start && (uintptr_t)function < cupti.end;
}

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
        tape_warn_with(cupti.path, "kernels are not recorded: the CUPTI library has no %s",
                       missing);
        return false;
    }
    if (cupti.GetVersion(&cupti.version) != CUPTI_SUCCESS || cupti.version < CUPTI_VERSION_12_1) {
        tape_warn_with(cupti.path, "kernels are not recorded: CUPTI is older than 12.1; set "
                                   "STEPTAPE_CUPTI to the path of a newer libcupti");
        return false;
    }
    dl_iterate_phdr(note_addresses, cupti.Subscribe);
    cupti.handle = handle;
    return true;
}

const char *cupti_error_name(CUptiResult result)
{
    const char *name = NULL;
    return cupti.GetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "unknown error";
}
