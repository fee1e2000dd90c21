#include "cupti/search.h"

#include "tape/folder.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define RUNTIME_PREFIX "/libcudart.so."

/* Lists end in NULL. */
static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12", NULL};
static const char *const in_packages[] = {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib",
                                          "../.." /* conda's */, NULL};
static const char *const beside_runtime[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                             NULL};
static const char *const in_toolkit[] = {"lib64", "extras/CUPTI/lib64",
                                         "targets/sbsa-linux/lib" /* Arm servers' */, NULL};

/* What the job's libraries say of its installation. Each is empty if unknown. */
struct clues {
    char packages[PATH_MAX]; /* Python's */
    char runtime_folder[PATH_MAX];
    char soname[PATH_MAX]; /* of the CUPTI that goes with that runtime */
};

/* Gives the soname of a CUPTI that this library links to, if it does. */
static int note_linked(struct dl_phdr_info *library, size_t size, void *result)
{
    (void)size;
    const ElfW(Dyn) *entries = NULL;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entries = (const void *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    }
    /* The loader has relocated this address, except where the entries are read-only. */
    uintptr_t strings = 0;
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++)
        strings = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : strings;
    if (!strings)
        return 0;
    strings += strings < library->dlpi_addr ? library->dlpi_addr : 0;
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++) {
        for (const char *const *soname = sonames; entry->d_tag == DT_NEEDED && *soname; soname++) {
            if (strcmp((const char *)strings + entry->d_un.d_val, *soname) == 0)
                *(const char **)result = *soname;
        }
    }
    return *(const char **)result != NULL;
}

/* Of two releases, a linked one comes first: it is the one that the job's profiler will use. */
void *cupti_find_mapped(void)
{
    const char *linked = NULL;
    dl_iterate_phdr(note_linked, &linked);
    void *handle = linked ? dlopen(linked, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (const char *const *soname = sonames; !handle && *soname; soname++)
        handle = dlopen(*soname, RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

static void *open_under(const char *root, const char *const *folders, const char *soname)
{
    void *handle = NULL;
    for (char path[PATH_MAX]; !handle && root && *root && *folders; folders++) {
        if (!tape_path(path, "%s/%s/%s", root, *folders, soname))
            handle = dlopen(path, RTLD_LAZY);
    }
    return handle;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *result)
{
    (void)size;
    struct clues *clues = result;
    const char *path = library->dlpi_name, *runtime = strstr(path, RUNTIME_PREFIX);
    if (runtime && !*clues->soname) {
        tape_path(clues->runtime_folder, "%.*s", (int)(runtime - path), path);
        tape_path(clues->soname, "libcupti.so.%.2s", runtime + strlen(RUNTIME_PREFIX));
    }
    const char *packages = strstr(path, "/site-packages/");
    if (!packages)
        packages = strstr(path, "/dist-packages/");
    if (packages && !*clues->packages)
        tape_path(clues->packages, "%.*s", (int)(strchr(packages + 1, '/') - path), path);
    return 0;
}

/* The copy that we load also serves every later user of its soname. So Python's packages come
 * first: an `import torch` that is still to come may need all the functions of its own. */
static void *open_jobs_own(void)
{
    struct clues clues = {0};
    dl_iterate_phdr(note_library, &clues);
    void *handle = NULL;
    for (const char *const *soname = sonames; !handle && *soname; soname++) {
        if (!*clues.soname || strcmp(*soname, clues.soname) == 0)
            handle = open_under(clues.packages, in_packages, *soname);
    }
    return handle ? handle : open_under(clues.runtime_folder, beside_runtime, clues.soname);
}

static void *open_from_system(void)
{
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *handle = NULL;
    for (const char *const *soname = sonames; !handle && *soname; soname++) {
        handle = dlopen(*soname, RTLD_LAZY);
        for (size_t i = 0; !handle && i < sizeof(roots) / sizeof(*roots); i++)
            handle = open_under(roots[i], in_toolkit, *soname);
    }
    return handle;
}

void *cupti_search(void)
{
    const char *chosen = getenv("STEPTAPE_CUPTI");
    if (chosen && strcmp(chosen, "none") == 0)
        return NULL;
    if (chosen && *chosen) {
        void *handle = dlopen(chosen, RTLD_LAZY);
        if (!handle)
            tape_warn_with(dlerror(), "kernels are not recorded: cannot load the library that "
                                      "--cupti or STEPTAPE_CUPTI names");
        return handle;
    }
    /* A mapped copy comes first, because two copies collide as subscribers. */
    void *handle = cupti_find_mapped();
    if (!handle)
        handle = open_jobs_own();
    if (!handle)
        handle = open_from_system();
    if (!handle)
        tape_warn("kernels are not recorded: libcupti.so.12 or .13 was not found; install it, or "
                  "set STEPTAPE_CUPTI to its path");
    return handle;
}
