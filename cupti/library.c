#include "cupti/library.h"

#include "tape/folder.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define RUNTIME_PREFIX "libcudart.so."
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

struct cupti_library cupti;

static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};

void *cupti_find_mapped(void)
{
    void *handle = NULL;
    for (size_t i = 0; !handle && i < COUNT(sonames); i++)
        handle = dlopen(sonames[i], RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

static void *open_in(const char *root, const char *folder, const char *soname)
{
    char path[PATH_MAX];
    return root && !tape_path(path, "%s/%s/%s", root, folder, soname) ? dlopen(path, RTLD_LAZY)
                                                                      : NULL;
}

struct runtime {
    char folder[PATH_MAX];
    char cupti_soname[PATH_MAX];
};

static int find_runtime(struct dl_phdr_info *library, size_t size, void *result)
{
    (void)size;
    struct runtime *runtime = result;
    const char *name = strstr(library->dlpi_name, "/" RUNTIME_PREFIX);
    return name &&
           !tape_path(runtime->folder, "%.*s", (int)(name - library->dlpi_name),
                      library->dlpi_name) &&
           !tape_path(runtime->cupti_soname, "libcupti.so.%.2s", name + sizeof(RUNTIME_PREFIX));
}

/* The CUPTI that came with the job's CUDA runtime: a wheel's or a toolkit's. */
static void *open_beside_runtime(void)
{
    static const char *const folders[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64"};
    struct runtime runtime;
    if (!dl_iterate_phdr(find_runtime, &runtime))
        return NULL;
    void *handle = NULL;
    for (size_t i = 0; !handle && i < COUNT(folders); i++)
        handle = open_in(runtime.folder, folders[i], runtime.cupti_soname);
    return handle;
}

static void *open_in_toolkit(void)
{
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *handle = NULL;
    for (size_t s = 0; !handle && s < COUNT(sonames); s++) {
        handle = dlopen(sonames[s], RTLD_LAZY);
        for (size_t r = 0; !handle && r < COUNT(roots); r++) {
            handle = open_in(roots[r], "lib64", sonames[s]);
            if (!handle)
                handle = open_in(roots[r], "extras/CUPTI/lib64", sonames[s]);
        }
    }
    return handle;
}

static void *open_library(void)
{
    const char *chosen = getenv("STEPTAPE_CUPTI");
    if (chosen && strcmp(chosen, "none") == 0)
        return NULL;
    if (chosen && *chosen) {
        void *handle = dlopen(chosen, RTLD_LAZY);
        if (!handle)
            tape_warn("kernels are not recorded: cannot load STEPTAPE_CUPTI: %s", dlerror());
        return handle;
    }
    /* A mapped copy comes first, because two copies collide as subscribers. */
    void *handle = cupti_find_mapped();
    if (!handle)
        handle = open_beside_runtime();
    if (!handle)
        handle = open_in_toolkit();
    if (!handle)
        tape_warn("kernels are not recorded: libcupti.so.12 or .13 was not found; install it, or "
                  "set STEPTAPE_CUPTI to its path");
    return handle;
}

bool cupti_load(void)
{
    void *handle = open_library();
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
